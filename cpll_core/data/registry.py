"""What is known about each built-in data set."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cpll_core.checks import choose
from cpll_core.data import archives


@dataclass(frozen=True)
class DatasetSpec:
    """Where a data set comes from, how to read it, and how to recognise it."""

    name: str
    title: str
    class_names: tuple[str, ...]
    url: str
    files: dict[str, str]  # file name → MD5
    read: Callable[[Path], archives.Arrays]
    digests: dict[str, str]  # split → SHA-256 of its images in canonical order
    mean: tuple[float, ...]
    std: tuple[float, ...]
    rows: dict[str, int]


_CIFAR_URL = "https://www.cs.toronto.edu/~kriz/"
_CIFAR10_CLASSES = "airplane automobile bird cat deer dog frog horse ship truck"
_CIFAR100_CLASSES = """
apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus
butterfly camel can castle caterpillar cattle chair chimpanzee clock cloud cockroach couch
crab crocodile cup dinosaur dolphin elephant flatfish forest fox girl hamster house kangaroo
keyboard lamp lawn_mower leopard lion lizard lobster man maple_tree motorcycle mountain
mouse mushroom oak_tree orange orchid otter palm_tree pear pickup_truck pine_tree plain
plate poppy porcupine possum rabbit raccoon ray road rocket rose sea seal shark shrew skunk
skyscraper snail snake spider squirrel streetcar sunflower sweet_pepper table tank telephone
television tiger tractor train trout tulip turtle wardrobe whale willow_tree wolf woman worm
"""
_FASHION_CLASSES = "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot"

DATASETS = {
    "cifar10": DatasetSpec(
        name="cifar10",
        title="CIFAR-10",
        class_names=tuple(_CIFAR10_CLASSES.split()),
        url=_CIFAR_URL,
        files={"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
        read=archives.read_cifar10,
        digests={
            "train": "0d87276eba0d6ec98b5d229a3683166fec8f3ee6f10a4b330c1b5cd1f72ee601",
            "test": "e89278b625b8eae433b016d86038647f933bdfc0f24ccf470a4a0a4fb35ea5f9",
        },
        mean=(0.4914, 0.4822, 0.4465),
        std=(0.247, 0.243, 0.261),
        rows={"train": 50_000, "test": 10_000},
    ),
    "cifar100": DatasetSpec(
        name="cifar100",
        title="CIFAR-100",
        class_names=tuple(_CIFAR100_CLASSES.split()),
        url=_CIFAR_URL,
        files={"cifar-100-binary.tar.gz": "03b5dce01913d631647c71ecec9e9cb8"},
        read=archives.read_cifar100,
        digests={
            "train": "7aff2dac74bf90f339a3f25a285f39b0a035ad170717368c16392c714366482e",
            "test": "160f6ca1befc7a270d6e0956b48a15f578bf6518bc82149d1095ba45e71dda98",
        },
        mean=(0.5071, 0.4867, 0.4408),
        std=(0.2675, 0.2565, 0.2761),
        rows={"train": 50_000, "test": 10_000},
    ),
    "fashion-mnist": DatasetSpec(
        name="fashion-mnist",
        title="Fashion-MNIST",
        class_names=tuple(_FASHION_CLASSES.split(",")),
        url="http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        files={
            "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
        },
        read=archives.read_fashion_mnist,
        digests={
            "train": "02f31c16241e8ae42bbbec57852b7e78f8855003a691210321ed69721407f989",
            "test": "d5e9c88da76dd06102cca49941632c6abe328f4aa80c7729fef89c6586b196bc",
        },
        mean=(0.286, 0.286, 0.286),
        std=(0.353, 0.353, 0.353),
        rows={"train": 60_000, "test": 10_000},
    ),
}


def dataset_spec(name: str) -> DatasetSpec:
    """Look a built-in data set up by name."""
    return choose("data set", name, DATASETS)


def dataset_title(name: str) -> str:
    """A built-in data set's title. Any other name stays as it is."""
    return DATASETS[name].title if name in DATASETS else name

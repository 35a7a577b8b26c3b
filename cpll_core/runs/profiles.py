"""The kinds of network behind the project's own runs."""

PROFILES = {
    "frozen": "an MLP on frozen ImageNet ResNet-18 features, not the paper's network",
    "paper": "a CIFAR ResNet-18 trained from scratch",
    "vectors": "a linear network on the data's own feature vectors",
}

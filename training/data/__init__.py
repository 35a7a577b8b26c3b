"""What a job trains on: sources of views, features, backbones and augmentation."""

"""One module for each labelling tool's export. To add a tool, add its module to `ADAPTERS`.

An entry is one JSON object or table row of an export. Each module has `fits(entry)`, which says
whether the entry has this tool's fields, and `records(entry)`, which gives a flat record for each
person's answers. A record holds what the tool showed under `Input.NAME`, and each answer under
`Answer.NAME`. It may also have `annotator`, `status` and `updated_at`.
"""

from cpll_core.readers.votes.adapters import (
    label_studio,
    labelbox,
    mechanical_turk,
    prodigy,
    sagemaker,
    zooniverse,
)

ADAPTERS = (label_studio, labelbox, mechanical_turk, prodigy, sagemaker, zooniverse)

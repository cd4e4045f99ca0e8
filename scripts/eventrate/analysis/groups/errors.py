"""The causes of errors in the settings that refer to groups or strata."""

from enum import StrEnum, auto


class GroupErrorCode(StrEnum):
    GROUP_NOT_FOUND = auto()  # `reference` or `before_after.treated` matches no group
    REFERENCE_WITHOUT_RATE = auto()  # the reference group has no label or no exposure
    NO_CONTROL_GROUPS = auto()  # `before_after.treated` lists every group
    STANDARD_MISMATCH = auto()  # the keys of `standard` are not the strata

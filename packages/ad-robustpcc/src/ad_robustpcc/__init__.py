"""The principal component classifier."""

from typing import TYPE_CHECKING

import ad_core

if TYPE_CHECKING:
    from ._robust_pcc import Deviations, RobustPCC
else:
    __getattr__ = ad_core.lazy_exports(
        __name__, {"Deviations": "._robust_pcc", "RobustPCC": "._robust_pcc"}
    )

__all__ = ["Deviations", "RobustPCC"]

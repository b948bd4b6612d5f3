"""Whether the target's level, or the effect of an input, moves from one period to the next."""

import numpy as np
import pandas as pd
from scipy import special

_PERIODS = 5
_FALSE_ALARMS = 0.005  # a table: for the level, and again for all inputs together
_MATERIAL_SHARE = 0.005  # a period beyond the table strays further than those within it


def drift_share(errors: np.ndarray, inputs: np.ndarray, moments: np.ndarray, keys: np.ndarray) -> float:
    """The largest share of the squared `errors` that such a move explains, or 0 if it is slight or may be chance.

    The errors are those of a model that never saw the time. Rows with one key count as one, since they err together.
    """
    ranks = pd.DataFrame(inputs).rank(pct=True)
    effects = (ranks - ranks.mean()).fillna(0).assign(level=1.0).mul(errors, axis=0).groupby(keys).mean()
    periods = pd.qcut(pd.Series(moments).groupby(keys).mean(), _PERIODS, labels=False, duplicates="drop")
    freedom = periods.nunique() - 1
    if freedom < 1:
        return 0.0
    between = effects.groupby(periods).transform("mean").var() / effects.var()
    chi_squared = len(effects) * between.fillna(0)
    allowed = np.where(effects.columns == "level", _FALSE_ALARMS, _FALSE_ALARMS / max(inputs.shape[1], 1))
    is_sure = special.chdtrc(freedom, chi_squared) < allowed
    share = float((chi_squared * is_sure).max() - freedom) / len(effects)
    return share if share > _MATERIAL_SHARE else 0.0

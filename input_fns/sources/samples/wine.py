"""scikit-learn's wines, as a table."""

from input_fns.sources.samples import bundled
from input_fns.sources.samples.table import TableSample
from input_fns.sources.source import Part, ReaderOptions

_COLUMNS = (
    "alcohol",
    "malic_acid",
    "ash",
    "alcalinity_of_ash",
    "magnesium",
    "total_phenols",
    "flavanoids",
    "nonflavanoid_phenols",
    "proanthocyanins",
    "color_intensity",
    "hue",
    "od280_od315_of_diluted_wines",
    "proline",
)


class Wine(TableSample):
    name = "sklearn-wine"
    description = (
        "scikit-learn's chemical analyses of 178 wines from 3 cultivars "
        "(M. Forina and others, UCI Machine Learning Repository)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        values, classes = bundled.load("wine", "wine_data.csv", skip_rows=1)
        inputs = dict(zip(_COLUMNS, values.T.tolist(), strict=True))
        super().__init__(inputs, [f"class_{number}" for number in classes], options, part)

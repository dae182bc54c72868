"""Real TFDS data sets, built on disk from made-up examples."""

import contextlib
import io

import tensorflow_datasets as tfds

from input_fns.sources.source import ReaderOptions
from input_fns.sources.tfds import open_tfds


def build(folder, name, features, splits, supervised=None, config=None, version="1.0.0", **how):
    class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version(version)
        BUILDER_CONFIGS = [tfds.core.BuilderConfig(name=config)] if config else []

        def _info(self):
            return tfds.core.DatasetInfo(
                builder=self,
                features=tfds.features.FeaturesDict(features),
                supervised_keys=supervised,
                disable_shuffling=True,
            )

        def _split_generators(self, dl_manager):
            return {split: self._generate_examples(rows) for split, rows in splits.items()}

        def _generate_examples(self, rows):
            yield from enumerate(rows)

    Builder.name = name
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        Builder(data_dir=folder, **how).download_and_prepare()
    return folder


def opened(folder, spec, wanted, part="train", **options):
    return open_tfds(
        f"tfds:{spec}", ReaderOptions(tfds_data_dir=str(folder), **options), part, wanted
    )


def read(source, wanted, labelled=True):
    """The layout, each input's values, and the labels."""
    layout = source.survey(wanted)
    rows = list(source.read(layout, labelled=labelled))
    inputs = {c.name: [v for r in rows for v in r.inputs[c.name]] for c in layout.inputs}
    return layout, inputs, [label for batch in rows for label in batch.labels or ()]

"""A run that resumes has its training data, so it can fit a damaged vocabulary again."""

import contextlib
import os
from collections.abc import Iterable
from typing import Any

from input_fns import prepare, scratch
from input_fns.errors import DataError
from input_fns.pretrained.weights import WEIGHTS
from input_fns.sources import LabelledData
from input_fns.store import overlap
from zoo.base.errors import ZooError
from zoo.run import cached_feed, inheritance
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.storage import repair


def refit_damaged_files(run: Run, request: TrainRequest, data: LabelledData) -> None:
    damaged = {os.path.basename(path) for path in run.restore_from_exports()}
    if f"{WEIGHTS}.index" in damaged:
        damaged.remove(f"{WEIGHTS}.index")
        run.forget_first_weights()
    if not damaged:
        return
    schema, config = run.unchecked_schema, run.config
    files = {name: one for name, one in schema.files().items() if name in damaged}

    def restore(names: Iterable[str], others: list[str]) -> None:
        for path in repair.restore(schema.directory, {n: files[n] for n in names}, others):
            raise ZooError(
                f"{path}: is missing or damaged, and the data alone does not give it again; "
                "restore it from a copy, or name a new --model_dir"
            )

    with scratch.folder() as refitted:
        others, draft = [refitted], None
        # The run of a warm start, or a pretrained model, may be gone by now.
        with contextlib.suppress(ZooError, DataError):
            if damaged != {overlap.FILE}:
                new = run.model.data.draft(schema.layout, _pinned(run), request.options)
                if config["warm_start_from"]:
                    donor = Run(config["warm_start_from"])
                    new = inheritance.inherit_schema(new, donor, data.spec, run.model.hparams())
                    inheritance.copy_vocabularies(donor, refitted)
                    others.append(donor.schema.directory)  # before format 4, nothing was added
                draft = prepare.fit_first(new, refitted)
        if any(feature.fits_first for feature in schema.features):  # caching reads its files
            restore(damaged - {overlap.FILE}, others)
        training, _ = cached_feed.cache(request, data, schema, config["eval_fraction"])
        overlap.remember(refitted, training)
        with contextlib.suppress(ZooError, DataError):
            if draft:
                prepare.fit_schema(draft, training, refitted)
        restore(damaged, others)


def _pinned(run: Run) -> dict[str, Any]:
    """Its hparams, with the revision of any checkpoint that it started from."""
    feature, hparams = run.unchecked_schema.pretrained_feature(), run.config["hparams"]
    origin = feature and feature.pretrained
    if not (origin and origin.revision) or run.config["warm_start_from"]:
        return dict(hparams)
    return {**hparams, "pretrained": f"{origin.name.partition('@')[0]}@{origin.revision}"}

"""A run that resumes has its training data, so it can fit a damaged vocabulary again."""

import contextlib
import os

from input_fns import prepare, scratch
from input_fns.errors import DataError
from input_fns.sources import LabelledData
from input_fns.store import overlap
from zoo.base.errors import ZooError
from zoo.run import feed, inheritance
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.storage import repair


def refit_damaged_files(run: Run, request: TrainRequest, data: LabelledData) -> None:
    schema, config = run.unchecked_schema, run.config
    damaged = {os.path.basename(path) for path in run.restore_from_exports()}
    if not damaged:
        return
    training, _ = feed.cache(request, data, schema, config["eval_fraction"])
    with scratch.folder() as refitted:
        others = [refitted]
        overlap.remember(refitted, training)
        # The run of a warm start, or a pretrained model, may be gone by now.
        with contextlib.suppress(ZooError, DataError):
            if damaged != {overlap.FILE}:
                draft = run.model.data.draft(schema.layout, config["hparams"], request.options)
                if config["warm_start_from"]:
                    donor = Run(config["warm_start_from"])
                    draft = inheritance.inherit_schema(draft, donor, data.spec, run.model.hparams())
                    inheritance.copy_vocabularies(donor, refitted)
                    others.append(donor.schema.directory)  # before format 4, nothing was added
                prepare.fit_schema(draft, training, refitted)
        files = {name: one for name, one in schema.files().items() if name in damaged}
        for path in repair.restore(schema.directory, files, others):
            raise ZooError(
                f"{path}: is missing or damaged, and the data alone does not give it again; "
                "restore it from a copy, or name a new --model_dir"
            )

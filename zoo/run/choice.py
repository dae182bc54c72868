"""Chooses a model for a run that names none. Importing this does not import TensorFlow."""

import contextlib
import dataclasses
import json
import logging
import os
import subprocess
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from input_fns.sources import forms
from input_fns.sources.forms import Form, FormFinding
from input_fns.sources.source import ReaderOptions
from input_fns.sources.spaces import ENVIRONMENT
from zoo import models
from zoo.base import runtime
from zoo.base.errors import ZooError

if TYPE_CHECKING:
    from input_fns.sources.memory import InMemory

_PRETRAINED = "pretrained"
# A model must take one of these kinds of column, to learn from data of each form.
_KINDS = {
    Form.SMALL_IMAGES: {"image"},
    Form.PHOTOS: {"image"},
    Form.TABLE: {"number"},
    Form.TABLE_WITH_NAMES: {"number", "text"},
    Form.TABLE_WITH_PROSE: {"number", "text"},
    Form.TEXT: {"text"},
    Form.SEQUENCE: {"sequence"},
    Form.TAGGED: {"tokens"},
    Form.CORPUS: {"text"},
}

_log = logging.getLogger(__name__)


def choose_model(
    data: "str | InMemory | None",
    options: ReaderOptions,
    hparams: Mapping[str, Any],
    model_dir: str | None,
    warm_start_from: str | None,
    user_module: str | None = None,
    has_teacher: bool = False,
) -> str:
    """Logs the reason. `hparams` has those that the user set."""
    if has_teacher:
        name, reason = models.default_for(Form.ENVIRONMENT_WITH_A_TEACHER), "it has a teacher"
    else:
        name, reason = _chosen(data, options, hparams, model_dir, warm_start_from, user_module)
    _log.info("Using --model=%s, since %s.", name, reason)
    return name


def _chosen(
    data: "str | InMemory | None",
    options: ReaderOptions,
    hparams: Mapping[str, Any],
    model_dir: str | None,
    warm_start_from: str | None,
    user_module: str | None,
) -> tuple[str, str]:
    from input_fns.sources.detection import detect
    from zoo.storage.folder import CONFIG, RunFolder

    if model_dir and RunFolder(model_dir).has(CONFIG):
        config = RunFolder(model_dir).read_config()
        models.of_run(config)
        return config["model"], f"the run in {model_dir} has it"
    if user_module and (own := models.registered()):
        raise ZooError(f"--user_module has models of its own, so name one, as in --model={own[0]}")
    if data is None:
        raise ZooError("--data is required, or a --model that has data of its own")
    if isinstance(data, str) and data.startswith(ENVIRONMENT):
        donor = warm_start_from and RunFolder(warm_start_from).read_config()["model"]
        if donor and models.get(donor).experience:
            return donor, f"the run in {warm_start_from} has it"
        return models.default_for(Form.ENVIRONMENT), "the data is an environment"
    if flagged := forms.by_flags(options):
        return models.default_for(flagged.form), f"the data holds {flagged.evidence}"
    found = detect(data, options) if isinstance(data, str) else data.form()
    holds = f"the data holds {found.evidence}"
    if warm_start_from:
        donor = RunFolder(warm_start_from).read_config()["model"]
        if _takes(models.get(donor), found.form, options):
            return donor, f"{holds}, and the run in {warm_start_from} has it"
        if models.get(donor).backbone and "image" not in _KINDS[found.form]:
            if "text" in _KINDS[found.form]:  # a model of texts alone takes over its encoder
                found = found._replace(form=Form.TEXT)
            return _fine_tuner(found), f"{holds}, and the run in {warm_start_from} is pretrained"
    if _PRETRAINED in hparams:
        return _fine_tuner(
            found, hparams[_PRETRAINED]
        ), f"{holds}, and the hparam {_PRETRAINED} is set"
    return models.default_for(found.form), holds


def _takes(model: models.Model, form: Form, options: ReaderOptions) -> bool:
    wanted = model.columns(options)
    is_labelled = form is not Form.CORPUS
    return bool(_KINDS[form] & set(wanted.kinds)) and is_labelled == bool(wanted.label_kind)


def _fine_tuner(found: FormFinding, checkpoint: object = None) -> str:
    names = models.fine_tuners_for(found.form)
    if names[1:] and isinstance(checkpoint, str):
        from input_fns.pretrained.description import describe
        from input_fns.pretrained.hub import Repository
        from zoo.backbones.backbone import Backbone

        backbone = Backbone.of(describe(Repository(checkpoint)))
        names.sort(key=lambda name: not isinstance(backbone, models.get(name).backbone or ()))
    if names:
        return names[0]
    raise ZooError(
        f"the data holds {found.evidence}, and no model for that starts from a pretrained one; "
        "start afresh, or name a column of text with --text_column"
    )


def likely_model(data: object, options: ReaderOptions, model_dir: str | None) -> str:
    """Stands in for the choice in `cpu_settings`, which comes before TensorFlow's import.

    Readers need TensorFlow, but only whether the data is images makes a difference there.
    """
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if model_dir:
            with open(os.path.join(os.path.expanduser(model_dir), "config.json"), "rb") as file:
                return str(json.load(file)["model"])
    if not isinstance(data, str):
        return models.default_for(Form.TABLE)
    if data.startswith("tfds:") or "://" in data or forms.may_list_images(data):
        return models.default_for(_form_with_tensorflow(data, options))
    found = forms.of_images(data)
    return models.default_for(found.form if found else Form.TABLE)


def _form_with_tensorflow(data: str, options: ReaderOptions) -> Form:
    """Asks another process. Any fault is left for the choice itself to meet, and to report."""
    if "tensorflow" in sys.modules:  # it is too late for it to matter
        return Form.TABLE
    answer = subprocess.run(
        [sys.executable, "-m", __name__, data, json.dumps(dataclasses.asdict(options))],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )
    return Form(answer.stdout.splitlines()[-1]) if answer.returncode == 0 else Form.TABLE


def _answer(data: str, options: str) -> None:
    runtime.import_tensorflow()
    logging.disable()
    from input_fns.sources.detection import detect

    print(detect(data, ReaderOptions(**json.loads(options))).form.value)


if __name__ == "__main__":
    try:
        _answer(*sys.argv[1:])
    except (Exception, KeyboardInterrupt):
        sys.exit(1)

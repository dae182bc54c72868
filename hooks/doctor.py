"""Says what is wrong with a run: once, in one line, with the layer, the evidence and a remedy."""

import dataclasses
import logging
from collections.abc import Mapping

from hooks import journal
from hooks.inspection import Inspection
from hooks.subject import Subject, layer_of
from hooks.symptoms import CHECKS, History, Symptom, matrices
from hooks.watcher import Listener
from hooks.window import Figures

_LOG = logging.getLogger(__name__)
_TITLES = {
    "exploding_gradients": "Exploding gradients",
    "diverging_loss": "Diverging loss",
    "dead_units": "Dead units",
    "vanishing_gradients": "Vanishing gradients",
    "tiny_updates": "Updates too small",
    "constant_clipping": "Clipping on nearly every step",
    "overfitting": "Overfitting",
    "starved_input": "The input pipeline starves the model",
    "no_gradient": "No gradient",
    "non_finite": "NaN or infinity",
}
_BLAME = {
    "gradient_norm": "has the largest gradient",
    "update_ratio": "moves fastest",
    "count": "has the most parameters",
}


class Doctor(Listener):
    needs_inspections = True
    needs_non_finite = True

    def __init__(self, model_dir: str) -> None:
        self._model_dir = model_dir
        self._findings = journal.Journal(model_dir, journal.FINDINGS)
        self._history = History()
        self._said: set[str] | None = None
        self._awaiting_layer: dict[str, Symptom] = {}

    def on_graph(self, subject: Subject) -> None:
        self._without_gradient = [name for name, g in subject.gradients.items() if g is None]
        self._has_builder = subject.update is not None

    def on_start(self, step: int) -> None:
        self._recall(step)
        if names := self._without_gradient:
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            symptom = Symptom(
                f"the loss does not depend on {', '.join(names[:3])}{more}",
                "connecting it to the loss, or freezing it with train_only",
                layer_of(names[0]),
            )
            # A train op that records such variables has named them to the user already.
            self._say("no_gradient", step, symptom, aloud=not self._has_builder)

    def on_record(self, step: int, figures: Figures | None, inspection: Inspection | None) -> None:
        if figures:
            self._history.summaries.append({"step": step, **figures})
        if inspection:
            self._history.inspections.append(inspection.record)
        self._examine(step)
        if inspection:
            self._say_awaiting(step)
        self.inspect_next_step = bool(self._awaiting_layer)

    def on_non_finite(self, step: int, layer: str | None, what: str, in_batch: bool) -> None:
        self._say_awaiting(step)
        evidence = f"the first tensor that is not finite is {what}"
        advice = "a lower learning_rate, and look for a log, root or division that meets zero"
        if in_batch:
            evidence += ", and the batch itself holds a NaN or an infinity"
            advice = "cleaning the data first, then a lower learning_rate"
        self._say("non_finite", step, Symptom(evidence, advice, layer))

    def on_evaluation(self, step: int, metrics: Mapping[str, float]) -> None:
        if self._said is None:
            self._recall(step)
        earlier = [each for each in self._history.evaluations if each["step"] < step]
        self._history.evaluations = [*earlier, {"step": step, **metrics}]
        self._examine(step)
        self._say_awaiting(step)

    def on_end(self, step: int) -> None:
        self._say_awaiting(step)

    def _recall(self, step: int) -> None:
        """Takes up the case where an earlier process, or an earlier call of train, left it."""
        # What was said after the last checkpoint was still said. Only a new start forgets.
        self._said = {finding["kind"] for finding in self._findings.keep(lambda _: step > 0)}
        self._awaiting_layer = {}
        metrics = journal.read(self._model_dir, journal.METRICS)
        known = (
            self._history.summaries or [each for each in metrics if each["kind"] == "train"],
            self._history.inspections or journal.read(self._model_dir, journal.LAYERS),
            self._history.evaluations or [each for each in metrics if each["kind"] != "train"],
        )
        self._history = History(*([r for r in each if r["step"] <= step] for each in known))

    def _examine(self, step: int) -> None:
        for kind, check in CHECKS.items():
            if kind in (self._said or ()) or kind in self._awaiting_layer:
                continue
            if symptom := check(self._history):
                if symptom.blame:
                    self._awaiting_layer[kind] = symptom
                else:
                    self._say(kind, step, symptom)

    def _say_awaiting(self, step: int) -> None:
        awaiting, self._awaiting_layer = self._awaiting_layer, {}
        for kind, symptom in awaiting.items():
            self._say(kind, step, self._with_layer(symptom))

    def _with_layer(self, symptom: Symptom) -> Symptom:
        for inspection in reversed(self._history.inspections):
            if symptom.blame and (values := matrices(inspection, symptom.blame)):
                name = max(values, key=values.__getitem__)
                evidence = f"{symptom.evidence}; {name} {_BLAME[symptom.blame]}"
                return dataclasses.replace(symptom, evidence=evidence, layer=layer_of(name))
        return symptom

    def _say(self, kind: str, step: int, symptom: Symptom, aloud: bool = True) -> None:
        if self._said is None or kind in self._said:
            return
        self._said.add(kind)
        place = f" in {symptom.layer}" if symptom.layer else ""
        message = (
            f"{_TITLES[kind]}{place} at step {step}: {symptom.evidence}. Try {symptom.advice}."
        )
        if aloud:
            _LOG.warning("%s", message)
        self._findings.append(
            {
                "kind": kind,
                "step": step,
                "title": _TITLES[kind],
                "layer": symptom.layer or "",
                "evidence": symptom.evidence,
                "advice": symptom.advice,
                "message": message,
            }
        )
        self._findings.close()

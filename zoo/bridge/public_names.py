"""Every name of 2.15's `tf.estimator`: where it is in tensorflow-estimator, or why it is gone."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Gone:
    reason: str
    instead: str
    is_module: bool = False


_CANNED = Gone(
    "canned estimators are built on Keras 2, which TensorFlow has dropped",
    "use `zoo train --model=dnn_classifier`, or write a model_fn",
)
_HEAD = Gone(
    "heads are built on the losses and metrics of Keras 2, which TensorFlow has dropped",
    "compute the loss in the model_fn and return an EstimatorSpec (zoo.make_spec makes one)",
)
_TPU = Gone(
    "TPUEstimator needs parts of TensorFlow that left with Estimator",
    "use tf.estimator.Estimator with RunConfig and EstimatorSpec",
    is_module=True,
)
LAYERS = Gone(
    "these layers are part of Keras 2, which TensorFlow has dropped",
    "build the layer from tf.compat.v1.get_variable and tf.nn",
)
CELLS = Gone(LAYERS.reason, "write the cell with tf.compat.v1.get_variable and run it with tf.scan")


def _in(module: str, names: str) -> dict[str, str]:
    return {name: f"{module}.{name}" for name in names.split()}


def _gone(gone: Gone, names: str) -> dict[str, Gone]:
    return dict.fromkeys(names.split(), gone)


_EXPERIMENTAL = {
    **_in("early_stopping", "make_early_stopping_hook stop_if_higher_hook stop_if_lower_hook"),
    **_in("early_stopping", "stop_if_no_decrease_hook stop_if_no_increase_hook"),
    **_in("export.export", "build_raw_supervised_input_receiver_fn"),
    **_in("hooks.hooks", "InMemoryEvaluatorHook make_stop_at_checkpoint_step_hook"),
    **_in("model_fn", "call_logit_fn"),
    **_gone(_CANNED, "LinearSDCA"),
}
_EXPORT = {
    **_in("export.export", "ServingInputReceiver TensorServingInputReceiver"),
    **_in("export.export", "build_parsing_serving_input_receiver_fn"),
    **_in("export.export", "build_raw_serving_input_receiver_fn"),
    **_in("export.export_output", "ClassificationOutput EvalOutput ExportOutput PredictOutput"),
    **_in("export.export_output", "RegressionOutput"),
}
_SHARED = {
    **_in("estimator", "VocabInfo WarmStartSettings"),
    **_in("exporter", "BestExporter Exporter FinalExporter LatestExporter"),
    **_in("extenders", "add_metrics"),
    **_in(
        "hooks.basic_session_run_hooks",
        "CheckpointSaverHook CheckpointSaverListener FeedFnHook FinalOpsHook GlobalStepWaiterHook "
        "LoggingTensorHook NanLossDuringTrainingError NanTensorHook ProfilerHook SecondOrStepTimer "
        "StepCounterHook StopAtStepHook SummarySaverHook",
    ),
    **_in(
        "hooks.session_run_hook", "SessionRunArgs SessionRunContext SessionRunHook SessionRunValues"
    ),
    **_in("mode_keys", "ModeKeys"),
    **_in("model_fn", "EstimatorSpec"),
    **_in("run_config", "RunConfig"),
    **_in("training", "EvalSpec TrainSpec train_and_evaluate"),
    **{
        family + task: _CANNED
        for family in ("Baseline", "DNN", "DNNLinearCombined", "Linear")
        for task in ("Classifier", "Estimator", "Regressor")
    },
    **_gone(_HEAD, "Head BinaryClassHead MultiClassHead MultiHead MultiLabelHead RegressionHead"),
    **_gone(_HEAD, "LogisticRegressionHead PoissonRegressionHead"),
    "export": _EXPORT,
}

V1: dict[str, Any] = {
    **_SHARED,
    **_in("estimator", "Estimator"),
    **_in("canned.parsing_utils", "classifier_parse_example_spec regressor_parse_example_spec"),
    "experimental": {
        **_EXPERIMENTAL,
        **_gone(_CANNED, "KMeans dnn_logit_fn_builder linear_logit_fn_builder"),
    },
    "inputs": {
        **_in("inputs.numpy_io", "numpy_input_fn"),
        **_in("inputs.pandas_io", "pandas_input_fn"),
    },
    "tpu": _TPU,
}
V2: dict[str, Any] = {
    **_SHARED,
    "Estimator": "estimator.EstimatorV2",
    "classifier_parse_example_spec": "canned.parsing_utils.classifier_parse_example_spec_v2",
    "regressor_parse_example_spec": "canned.parsing_utils.regressor_parse_example_spec_v2",
    "experimental": {**_EXPERIMENTAL, **_gone(_CANNED, "RNNClassifier RNNEstimator")},
}

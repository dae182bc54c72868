// Each row's cross-entropy, and its slope in the logits, while that row is in the cache.
#include "functions.h"
#include "op.h"

DEFINE_OP(ZooSoftmaxLoss, {"logits: float", "labels: int32"}, {"losses: float", "errors: float"}) {
  const Matrix errors = call.output_over(1, 0), logits = call.input(0);
  const List<int> labels = call.list<int>(1);
  REQUIRE(labels.size == logits.rows);
  for (const int label : labels) REQUIRE(0 <= label && label < logits.columns);
  float* losses = call.output(0, {logits.rows}).data;
  for_rows(logits, [&](long row) {
    const float own = logits[row][labels[row]];
    losses[row] = functions::softmax(logits[row], logits.columns, errors[row]) - own;
    errors[row][labels[row]] -= 1;
  });
}

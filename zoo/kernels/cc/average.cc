// One step of a moving average of the weights, which are read in place.
#include "op.h"

DEFINE_OP(ZooAverage, {"average: resource", "weights: resource", "rate: float", "is_table: bool"},
          {}) {
  call.lock_variables(2, call.scalar<bool>(3));
  const Matrix average = call.variable(0), weights = call.variable(1);
  const float rate = call.scalar(2);
  REQUIRE(same_shape(average, weights));
  for_ranges(weights.size(), 1, [=](long begin, long end) {
    VECTORISED
    for (long i = begin; i < end; ++i)
      average.data[i] -= rate * (average.data[i] - weights.data[i]);
  });
}

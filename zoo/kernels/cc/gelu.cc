// The exact GELU and its slope. The normal distribution is by formula 26.2.17 of
// Abramowitz and Stegun.
#include "functions.h"
#include "op.h"

DEFINE_OP(ZooGelu, {"x: float"}, {"y: float", "slope: float"}) {
  float *const y = call.output_over(0, 0).data, *const slope = call.output_over(1, 0).data;
  const Matrix input = call.input(0);
  for_ranges(input.size(), 1, [=](long begin, long end) {
    VECTORISED
    for (long i = begin; i < end; ++i) {
      const float x = input.data[i], t = 1 / (1 + 0.2316419f * __builtin_fabsf(x));
      const float density = 0.39894228f * functions::exp(-0.5f * x * x);
      const float series =
          0.31938153f +
          t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f)));
      const float tail = density * t * series, share = x < 0 ? tail : 1 - tail;
      y[i] = x * share;
      slope[i] = x * density + share;
    }
  });
}

// The exact GELU and its gradient.
#include "functions.h"
#include "op.h"

INLINED float normal_density(float x) { return 0.39894228f * functions::exp(-0.5f * x * x); }

// By formula 26.2.17 of Abramowitz and Stegun.
INLINED float normal_cumulative(float x) {
  const float t = 1 / (1 + 0.2316419f * __builtin_fabsf(x));
  const float series =
      0.31938153f +
      t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f)));
  const float tail = normal_density(x) * t * series;
  return x < 0 ? tail : 1 - tail;
}

DEFINE_OP(ZooGelu, {"x: float"}, {"y: float"}) {
  float* const y = call.output_over(0, 0).data;
  const Matrix x = call.input(0);
  for_ranges(x.size(), 1, [=](long begin, long end) {
    VECTORISED
    for (long i = begin; i < end; ++i) y[i] = x.data[i] * normal_cumulative(x.data[i]);
  });
}

// It gives y again, in the place of x, so that a step need not keep both.
DEFINE_OP(ZooGeluGradient, {"upstream: float", "x: float"}, {"d_x: float", "y: float"}) {
  float* const d_x = call.output_over(0, 0).data;
  float* const y = call.output_over(1, 1).data;
  const Matrix upstream = call.input(0), x = call.input(1);
  REQUIRE(same_shape(upstream, x));
  for_ranges(x.size(), 1, [=](long begin, long end) {
    VECTORISED
    for (long i = begin; i < end; ++i) {
      const float at = x.data[i], cumulative = normal_cumulative(at);
      d_x[i] = upstream.data[i] * (at * normal_density(at) + cumulative);
      y[i] = at * cumulative;
    }
  });
}

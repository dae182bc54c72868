// Adam with decoupled weight decay, in one pass over the weights and their moments.
#include "op.h"

#define ADAM_INPUTS \
  "weights: resource", "m: resource", "v: resource", "gradient: float", "settings: float"

// The ADAM_INPUTS. `settings` are the corrected rate, the two betas, epsilon, the share of a weight
// that decay leaves, and a factor for the gradient.
struct Adam {
  explicit Adam(Call& call)
      : weights(call.variable(0)),
        m(call.variable(1)),
        v(call.variable(2)),
        gradient(call.input(3)),
        settings(call.list<float>(4)) {
    REQUIRE(m.size() == weights.size() && v.size() == weights.size() && settings.size == 6);
  }

  void step(long place, const float* slopes, long count) const {
    const float rate = settings[0], epsilon = settings[3], kept = settings[4], factor = settings[5];
    const float first = 1 - settings[1], second = 1 - settings[2];
    float *values = weights.data + place, *means = m.data + place, *squares = v.data + place;
    VECTORISED
    for (long i = 0; i < count; ++i) {
      const float slope = slopes[i] * factor;
      const float mean = means[i] += first * (slope - means[i]);
      const float square = squares[i] += second * (slope * slope - squares[i]);
      values[i] = values[i] * kept - rate * mean / (__builtin_sqrtf(square) + epsilon);
    }
  }

  Matrix weights, m, v, gradient;
  List<float> settings;
};

DEFINE_OP(ZooAdam, {ADAM_INPUTS}, {}) {
  call.lock_variables(3, false);
  const Adam adam(call);
  REQUIRE(adam.gradient.size() == adam.weights.size());
  for_ranges(adam.weights.size(), 1, [&](long begin, long end) {
    adam.step(begin, adam.gradient.data + begin, end - begin);
  });
}

// No row may come twice. With `moves_all`, the other rows take a step with a gradient of zeros.
DEFINE_OP(ZooAdamOfRows, {ADAM_INPUTS, "rows: int64", "height: int64", "moves_all: bool"}, {}) {
  call.lock_variables(3, true);
  const Adam adam(call);
  const List<int64_t> rows = call.list<int64_t>(5);
  const long height = call.scalar<int64_t>(6), width = adam.weights.size() / std::max(1L, height);
  REQUIRE(adam.gradient.size() == rows.size * width);
  for (const long row : rows) REQUIRE(0 <= row && row < height);
  const auto given = [&](long i) { return adam.gradient.data + i * width; };
  if (!call.scalar<bool>(7)) {
    return for_ranges(rows.size, 2 * width, [&](long begin, long end) {
      for (long i = begin; i < end; ++i) adam.step(rows[i] * width, given(i), width);
    });
  }
  const Scratch zeros(1, width);
  const Buffer<const float*> slopes(height);
  zeros.clear();
  std::fill_n(slopes.values, height, zeros.data);
  for (long i = 0; i < rows.size; ++i) slopes.values[rows[i]] = given(i);
  for_ranges(height, width, [&](long begin, long end) {
    for (long row = begin; row < end; ++row) adam.step(row * width, slopes.values[row], width);
  });
}

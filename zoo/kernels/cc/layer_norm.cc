// Layer normalisation of each row.
#include "op.h"

// `statistics` has each row's mean, and the inverse of its deviation. With them the gradient needs
// only x, which the hooks often keep anyway.
DEFINE_OP(ZooLayerNorm, {"x: float", "scale: float", "offset: float", "epsilon: float"},
          {"y: float", "statistics: float"}) {
  const Matrix x = call.input(0), scale = call.input(1), offset = call.input(2);
  const float epsilon = call.scalar(3);
  const long units = x.columns;
  REQUIRE(scale.size() == units && offset.size() == units);
  const Matrix y = call.output(0, {x.rows, units}), statistics = call.output(1, {x.rows, 2});
  for_rows(x, [&](long row) {
    const float* values = x[row];
    float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum)
    for (long i = 0; i < units; ++i) sum += values[i];
    const float mean = sum / units;
#pragma omp simd reduction(+ : squares)
    for (long i = 0; i < units; ++i) squares += (values[i] - mean) * (values[i] - mean);
    const float inverse = 1 / __builtin_sqrtf(squares / units + epsilon);
    statistics[row][0] = mean, statistics[row][1] = inverse;
    float* result = y[row];
    const float *scales = scale.data, *offsets = offset.data;
    VECTORISED
    for (long i = 0; i < units; ++i) {
      result[i] = (values[i] - mean) * inverse * scales[i] + offsets[i];
    }
  });
}

DEFINE_OP(ZooLayerNormGradient,
          {"upstream: float", "x: float", "scale: float", "statistics: float"},
          {"d_x: float", "d_scale: float", "d_offset: float"}) {
  constexpr long kRowsInPart = 64;
  const Matrix d_x = call.output_over(0, 0), upstream = call.input(0), x = call.input(1);
  const Matrix scale = call.input(2), statistics = call.input(3);
  const long units = x.columns;
  REQUIRE(same_shape(upstream, x) && statistics.size() == 2 * x.rows && scale.size() == units);
  const Scratch parts(ceiling(x.rows, kRowsInPart), 2 * units);
  for_each(parts.rows, [&](long part) {
    float *d_scale = parts[part], *d_offset = d_scale + units;
    std::fill_n(d_scale, 2 * units, 0.f);
    for (long row = part * kRowsInPart; row < std::min(x.rows, (part + 1) * kRowsInPart); ++row) {
      const float *d_y = upstream[row], *values = x[row], *scales = scale.data;
      const float mean = statistics[row][0], inverse = statistics[row][1];
      const auto standard = [=](long i) { return (values[i] - mean) * inverse; };
      float shift = 0, stretch = 0;
#pragma omp simd reduction(+ : shift, stretch)
      for (long i = 0; i < units; ++i) {
        const float along = d_y[i] * standard(i);
        shift += d_y[i] * scales[i], stretch += along * scales[i];
        d_scale[i] += along, d_offset[i] += d_y[i];
      }
      shift /= units, stretch /= units;
      float* result = d_x[row];
      VECTORISED
      for (long i = 0; i < units; ++i) {
        result[i] = (d_y[i] * scales[i] - shift - standard(i) * stretch) * inverse;
      }
    }
  });
  add_rows(parts.some_columns(0, units), call.output(1, {units}).data);
  add_rows(parts.some_columns(units, units), call.output(2, {units}).data);
}

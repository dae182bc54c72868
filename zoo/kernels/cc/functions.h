// Elementary functions without branches or calls, so that loops over them vectorise.
// Each is within a few roundings of the exact value, and gives NaN for NaN.
#pragma once

#include "matrix.h"

#define INLINED inline __attribute__((always_inline))

namespace functions {

// exp(x) = power * (1 + rest). It saturates instead of reaching 0 or infinity.
struct Exponential {
  float power, rest;
};

INLINED Exponential exponential(float x) {
  x = x < -87.f ? -87.f : x;
  x = x > 87.f ? 87.f : x;
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves that in the lowest bits.
  const float shifted = x * 1.44269504f + 12582912.f, whole = shifted - 12582912.f;
  const float r = x - whole * 0.693359375f + whole * 2.12194440e-4f;  // log 2, in two parts
  const float series =
      1.f / 2 +
      r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)))));
  const unsigned bits = (__builtin_bit_cast(unsigned, shifted) + 127) << 23;
  return {__builtin_bit_cast(float, bits), r + r * r * series};
}

INLINED float exp(float x) {
  const Exponential e = exponential(x);
  return e.power * e.rest + e.power;
}

INLINED float sigmoid(float x) { return 1 / (1 + exp(-x)); }

INLINED float tanh(float x) {
  const Exponential e = exponential(2 * x);
  const float less_one = e.power * e.rest + (e.power - 1);
  return less_one / (less_one + 2);
}

inline void sigmoids(float* values, long count) {
  VECTORISED
  for (long i = 0; i < count; ++i) values[i] = sigmoid(values[i]);
}

inline void tanhs(float* values, long count) {
  VECTORISED
  for (long i = 0; i < count; ++i) values[i] = tanh(values[i]);
}

// Turns scores into their softmax, and returns the log of the sum of their exponentials.
inline float softmax(const float* scores, long count, float* probabilities) {
  float top = -__builtin_inff(), total = 0;
#pragma omp simd reduction(max : top)
  for (long i = 0; i < count; ++i) top = scores[i] > top ? scores[i] : top;
#pragma omp simd reduction(+ : total)
  for (long i = 0; i < count; ++i) total += probabilities[i] = exp(scores[i] - top);
  const float scale = 1 / total;
  VECTORISED
  for (long i = 0; i < count; ++i) probabilities[i] *= scale;
  return top + __builtin_logf(total);
}

}  // namespace functions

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

// Calls task(i, lane) for each i below `count`, sixteen lanes at a time. Left to itself, the
// compiler would take the last few one by one, and in a short row those would take most of the
// time.
template <typename Task>
INLINED void by_lanes(long count, const Task& task) {
  long first = 0;
  for (; first + 16 <= count; first += 16) {
    VECTORISED
    for (int lane = 0; lane < 16; ++lane) task(first + lane, lane);
  }
  const int rest = count - first;
  VECTORISED
  for (int lane = 0; lane < 16; ++lane) {
    if (lane < rest) task(first + lane, lane);
  }
}

template <typename Combine>
INLINED float reduce_lanes(float (&lanes)[16], const Combine& combine) {
#pragma GCC unroll 4
  for (int half = 8; half; half /= 2) {
    VECTORISED
    for (int i = 0; i < half; ++i) lanes[i] = combine(lanes[i], lanes[i + half]);
  }
  return lanes[0];
}

// Of term(i), for each i below `count`.
template <typename Term>
INLINED float sum(long count, const Term& term) {
  float sums[16] = {};
  by_lanes(count, [&](long i, int lane) { sums[lane] += term(i); });
  return reduce_lanes(sums, [](float a, float b) { return a + b; });
}

// Gives the softmax of the scores times a positive factor, and returns the log of its denominator.
INLINED float softmax(const float* scores, long count, float* probabilities, float factor = 1) {
  const auto larger = [](float a, float b) { return b > a ? b : a; };
  float tops[16];
  std::fill_n(tops, 16, -__builtin_inff());
  by_lanes(count, [&](long i, int lane) { tops[lane] = larger(tops[lane], scores[i]); });
  const float top = reduce_lanes(tops, larger);
  const float total =
      sum(count, [=](long i) { return probabilities[i] = exp((scores[i] - top) * factor); });
  const float scale = 1 / total;
  by_lanes(count, [=](long i, int) { probabilities[i] *= scale; });
  return top * factor + __builtin_logf(total);
}

}  // namespace functions

// Factors rounded to bfloat16, two neighbours of a sum in the place of one float32.
//
// The processor multiplies such pairs and adds both products in one instruction, so a product of
// them is a float32 product of half the depth, with the same tiles and panels.
#pragma once

#include <immintrin.h>

#include "packing.h"
#include "tile.h"

#if ZOO_HAS_PAIRS
// Up to kLanes values from each, and zeros after them.
inline __m512i rounded(const float* low, long lows, const float* high, long highs) {
  const auto first = [](long count, const float* values) {
    return _mm512_maskz_loadu_ps((1 << std::clamp(count, 0L, kLanes)) - 1, values);
  };
  return (__m512i)_mm512_cvtne2ps_pbh(first(highs, high), first(lows, low));
}

// Pairs the neighbours within each row.
inline void narrow(const Matrix& from, const Matrix& to) {
  for (long row = 0; row < from.rows; ++row) {
    for (long i = 0, left = from.columns; left > 0; i += kLanes, left -= 2 * kLanes) {
      const float* values = from[row] + 2 * i;
      _mm512_store_si512(to[row] + i, rounded(values, left, values + kLanes, left - kLanes));
    }
  }
}

// Pairs each row with the next, and fills the columns of `to` that are left over with zeros.
inline void interleave(const Matrix& from, const Matrix& to) {
  const __m512i order =
      _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,  //
                       23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  for (long row = 0; row < from.rows; row += 2) {
    const bool is_whole = row + 1 < from.rows;
    const float *first = from[row], *second = from[row + is_whole];
    for (long i = 0, left = from.columns; i < to.columns; i += kLanes, left -= kLanes) {
      __builtin_prefetch(first + i + kPanel, 0, 2), __builtin_prefetch(second + i + kPanel, 0, 2);
      const __m512i both = rounded(first + i, left, second + i, is_whole * left);
      _mm512_store_si512(to[row / 2] + i, _mm512_permutexvar_epi16(order, both));
    }
  }
}
#else
inline void narrow(const Matrix&, const Matrix&) {}
inline void interleave(const Matrix&, const Matrix&) {}
#endif

// Room for so many rows of a left factor, with a depth of up to kMostDepth pairs.
template <long kRows>
class Pairs {
 public:
  Matrix of(const Matrix& left) {
    const long depth = ceiling(left.columns, 2);
    if (left.column_step == 1) {
      const Matrix pairs{values_, left.rows, depth, kMostDepth + kLanes, 1, true};
      narrow(left, pairs);
      return pairs;
    }
    const Matrix pairs{values_, depth, left.rows, kRows, 1, true};
    interleave(left.transposed(), pairs);
    return pairs.transposed();
  }

 private:
  static_assert(kRows % kLanes == 0);
  alignas(64) float values_[kRows * (kMostDepth + kLanes)];
};

// As `fill_panel`, in half as many rows.
inline void fill_panel_of_pairs(const Matrix& right, float* panel) {
  if (right.column_step == 1) return interleave(right, {panel, ceiling(right.rows, 2), kPanel});
  static thread_local Pairs<kPanel> columns;
  for (long k = 0; k < right.rows; k += 2 * kMostDepth) {
    const Matrix part = right.some_rows(k, std::min(2 * kMostDepth, right.rows - k));
    fill_panel(columns.of(part.transposed()).transposed(), panel + k / 2 * kPanel);
  }
}

// Rounding the factors pays only where each of their values is used often enough.
inline bool gains_from_pairs(long rows, long depth, long columns) {
  return ZOO_HAS_PAIRS && std::min({rows, depth, columns}) >= 48;
}

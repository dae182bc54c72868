// Factors rounded to bfloat16, two neighbours of a sum in the place of one float32.
//
// The processor multiplies such pairs and adds both products in one instruction, so a product of
// them is a float32 product of half the depth, with the same tiles and panels.
#pragma once

#include <immintrin.h>

#include "threads.h"
#include "tile.h"

#if ZOO_HAS_PAIRS
inline __mmask16 first_lanes(long count) { return (1 << std::clamp(count, 0L, kLanes)) - 1; }

// Up to kLanes values from each, and zeros after them.
inline __m512i rounded(const float* low, long lows, const float* high, long highs) {
  return (__m512i)_mm512_cvtne2ps_pbh(_mm512_maskz_loadu_ps(first_lanes(highs), high),
                                      _mm512_maskz_loadu_ps(first_lanes(lows), low));
}

// Of a left factor, or of a transposed right one: the sum runs along its rows.
class Pairs {
 public:
  explicit Pairs(const Matrix& factor)
      : is_across_(factor.column_step != 1),
        stored_(is_across_ ? ceiling(factor.columns, 2) : factor.rows,
                line(is_across_ ? factor.rows : ceiling(factor.columns, 2))),
        matrix_(is_across_ ? stored_.transposed().some_rows(0, factor.rows)
                           : stored_.some_columns(0, ceiling(factor.columns, 2))) {
    matrix_.holds_pairs = true;
    for_rows(stored_, [&](long row) {
      is_across_ ? interleave(factor.transposed(), row) : narrow(factor, row);
    });
  }

  const Matrix& matrix() const { return matrix_; }

 private:
  // An odd number of vectors keeps the rows out of each other's sets in the cache.
  static long line(long values) { return (ceiling(values, kLanes) | 1) * kLanes; }

  void narrow(const Matrix& from, long row) const {
    for (long i = 0; i < from.columns; i += 2 * kLanes) {
      const float* values = from[row] + i;
      const long left = from.columns - i;
      _mm512_store_si512(stored_[row] + i / 2,
                         rounded(values, left, values + kLanes, left - kLanes));
    }
  }

  void interleave(const Matrix& from, long row) const {
    const __m512i order =
        _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,  //
                         23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    const bool is_whole = 2 * row + 1 < from.rows;
    const float *first = from[2 * row], *second = from[2 * row + is_whole];
    for (long i = 0; i < from.columns; i += kLanes) {
      const long left = from.columns - i;
      const __m512i both = rounded(first + i, left, second + i, is_whole * left);
      _mm512_store_si512(stored_[row] + i, _mm512_permutexvar_epi16(order, both));
    }
  }

  const bool is_across_;  // whether a pair's values come from two rows of the memory
  const Scratch stored_;
  Matrix matrix_;
};
#endif

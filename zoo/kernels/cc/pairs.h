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
inline void narrow(const Matrix& from, const Matrix& to, long rows_ahead) {
  for (long row = 0; row < from.rows; ++row) {
    for (long i = 0, left = from.columns; left > 0; i += kLanes, left -= 2 * kLanes) {
      const float* values = from[row] + 2 * i;
      if (rows_ahead) prefetch(values + rows_ahead * from.row_step, 2 * kLanes);
      _mm512_store_si512(to[row] + i, rounded(values, left, values + kLanes, left - kLanes));
    }
  }
}

// Pairs each row with the next, in panels that lie `step` apart. Zeros fill up the last.
inline void interleave(const Matrix& from, float* panels, long step, long row_step) {
  const __m512i order =
      _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,  //
                       23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  for (long row = 0; row < from.rows; row += 2) {
    const bool is_whole = row + 1 < from.rows;
    const float *first = from[row], *second = from[row + is_whole];
    float* to = panels + row / 2 * row_step;
    for (long column = 0; column < from.columns; column += kPanel, to += step) {
      prefetch(from[row + kRowsAhead] + column, kPanel);
      prefetch(from[row + kRowsAhead + 1] + column, kPanel);
      for (long i = 0; i < kPanel; i += kLanes) {
        const long at = column + i, left = from.columns - at;
        const __m512i both = rounded(first + at, left, second + at, is_whole * left);
        _mm512_store_si512(to + i, _mm512_permutexvar_epi16(order, both));
      }
    }
  }
}
#else
inline void narrow(const Matrix&, const Matrix&, long) {}
inline void interleave(const Matrix&, float*, long, long) {}
#endif

// Room for part of a left factor, with a depth of up to kMostDepth values or pairs.
class LeftCopy {
 public:
  static constexpr long kMostRows = 192;

  // In pairs.
  Matrix of_rows(const Matrix& left) {
    const Matrix pairs{values_, left.rows, ceiling(left.columns, 2), kMostDepth + 16, 1, true};
    narrow(left, pairs, 0);
    return pairs;
  }

  // Of a transposed factor, whose columns could otherwise share the same few sets in the cache.
  Matrix of_columns(const Matrix& left, bool in_pairs) {
    const long depth = ceiling(left.columns, 1 + in_pairs);
    const Matrix from = left.transposed(),
                 to{values_, depth, left.rows, kMostRows + 16, 1, in_pairs};
    if (in_pairs) interleave(from, to.data, kPanel, to.row_step);
    for (long k = 0; k < depth && !in_pairs; ++k) {
      prefetch(from[k + kRowsAhead], from.columns);
      copy(from[k], from.columns, to[k]);
    }
    return to.transposed();
  }

 private:
  alignas(64) float values_[(kMostRows + 16) * (kMostDepth + 16)];
};

// As `fill_panels`, in half as many rows.
inline void fill_panels_of_pairs(const Matrix& right, float* panels, long step) {
  if (right.column_step == 1) return interleave(right, panels, step, kPanel);
  alignas(64) float values[kPanel][kMostDepth + 16];
  for (long i = 0; i < right.columns; i += kPanel, panels += step) {
    const Matrix strip = right.some_columns(i, std::min(kPanel, right.columns - i));
    for (long k = 0; k < right.rows; k += 2 * kMostDepth) {
      const Matrix part = strip.some_rows(k, std::min(2 * kMostDepth, right.rows - k));
      const Matrix pairs{values[0], part.columns, ceiling(part.rows, 2), kMostDepth + 16};
      narrow(part.transposed(), pairs, kRowsAhead);
      transpose_panel(pairs.transposed(), panels + k / 2 * kPanel);
    }
  }
}

// Rounding the factors pays only where each of their values is used often enough.
inline bool gains_from_pairs(long rows, long depth, long columns) {
  return ZOO_HAS_PAIRS && std::min({rows, depth, columns}) >= 48;
}

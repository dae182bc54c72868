// Copies parts of a product's factors into the order in which a tile reads them.
#pragma once

#include <immintrin.h>

#include "tile.h"

inline void transpose_eight(const float* from, long from_step, float* to, long to_step) {
  __m256 a[8], b[8];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const float *upper = from + i * from_step, *lower = upper + 4 * from_step;
    a[i] =
        _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(upper)), _mm_loadu_ps(lower), 1);
    a[i + 4] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(upper + 4)),
                                    _mm_loadu_ps(lower + 4), 1);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 8; i += 2) {
    b[i] = _mm256_unpacklo_ps(a[i], a[i + 1]), b[i + 1] = _mm256_unpackhi_ps(a[i], a[i + 1]);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const int first = i / 2 * 4 + i % 2;
    _mm256_storeu_ps(to + 2 * i * to_step, _mm256_shuffle_ps(b[first], b[first + 2], 0x44));
    _mm256_storeu_ps(to + (2 * i + 1) * to_step, _mm256_shuffle_ps(b[first], b[first + 2], 0xee));
  }
}

// Copies up to kPanel columns into rows of kPanel values, of which any left over are zeros.
inline void fill_panel(const Matrix& right, float* panel) {
  const long depth = right.rows;
  if (right.columns < kPanel) std::memset(panel, 0, depth * kPanel * sizeof(float));
  long rows = depth, columns = right.columns / 8 * 8;  // copied eight values at a time
  if (right.column_step == 1 && right.columns == kPanel) {
    for (long k = 0; k < depth; ++k) {
      for (long i = 0; i < kPanel; i += kLanes) {
        __builtin_prefetch(right[k] + i + kPanel, 0, 2);
        *reinterpret_cast<Vector*>(panel + k * kPanel + i) =
            *reinterpret_cast<Vector*>(right[k] + i);
      }
    }
  } else if (right.column_step == 1) {
    for (long k = 0; k < depth; ++k) {
      for (long i = 0; i < columns; i += 8) {
        *reinterpret_cast<Eight*>(panel + k * kPanel + i) = *reinterpret_cast<Eight*>(right[k] + i);
      }
    }
  } else {
    rows = depth / 8 * 8;
    for (long i = 0; i < columns; i += 8) {
      for (long k = 0; k < rows; k += 8) {
        transpose_eight(right[k] + i * right.column_step, right.column_step, panel + k * kPanel + i,
                        kPanel);
      }
    }
  }
  for (long k = columns < right.columns ? 0 : rows; k < depth; ++k) {
    for (long i = k < rows ? columns : 0; i < right.columns; ++i) {
      panel[k * kPanel + i] = right[k][i * right.column_step];
    }
  }
}

// A transposed left factor, copied so that each tile's rows lie together.
class Tiles {
 public:
  void fill(const Matrix& left) {
    for (long k = 0; k < left.columns; ++k) {
      const float* column = left.data + k * left.column_step;
      float* to = values_ + k * kWidth;
      for (long row = 0, rows; row < left.rows; row += rows, to += kStep) {
        rows = rows_of_tile(left.rows - row);
        if (row + kWidth <= left.rows) {
          *reinterpret_cast<Eight*>(to) = *reinterpret_cast<const Eight*>(column + row);
        } else {
          for (long i = 0; i < rows; ++i) to[i] = column[row + i];
        }
      }
    }
  }

  Matrix tile(long index, long rows, const Matrix& left) {
    return {values_ + index * kStep, rows, left.columns, 1, kWidth, left.holds_pairs};
  }

 private:
  // The odd line between tiles keeps them out of each other's sets in the cache.
  static constexpr long kWidth = 8, kStep = kWidth * kMostDepth + 16;
  alignas(64) float values_[kMostRows / kTileRows * kStep];
};

// Copies parts of a product's factors into the order in which a tile reads them.
#pragma once

#include <immintrin.h>

#include "tile.h"

// A copy asks for the rows that follow, since the processor cannot foresee the jumps to them.
constexpr long kRowsAhead = 8;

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

// Copies up to kPanel columns of a transposed matrix into rows of kPanel values.
inline void transpose_panel(const Matrix& right, float* panel) {
  const long depth = right.rows, rows = depth / 8 * 8, columns = right.columns / 8 * 8;
  if (right.columns < kPanel) std::memset(panel, 0, depth * kPanel * sizeof(float));
  for (long i = 0; i < columns; i += 8) {
    for (long k = 0; k < rows; k += 8) {
      const float* from = right[k] + i * right.column_step;
      for (long j = 0; j < 4; ++j) {  // of the next eight columns, half now and half next time
        prefetch(from + (8 + k / 2 % 8 + j) * right.column_step, 1);
      }
      transpose_eight(from, right.column_step, panel + k * kPanel + i, kPanel);
    }
  }
  for (long k = columns < right.columns ? 0 : rows; k < depth; ++k) {
    for (long i = k < rows ? columns : 0; i < right.columns; ++i) {
      panel[k * kPanel + i] = right[k][i * right.column_step];
    }
  }
}

// Copies a right factor into panels that lie `step` apart. Zeros fill up the last.
inline void fill_panels(const Matrix& right, float* panels, long step) {
  if (right.column_step != 1) {
    for (long i = 0; i < right.columns; i += kPanel, panels += step) {
      transpose_panel(right.some_columns(i, std::min(kPanel, right.columns - i)), panels);
    }
    return;
  }
  for (long k = 0; k < right.rows; ++k) {
    const float *from = right[k], *end = from + right.columns;
    float* to = panels + k * kPanel;
    for (; from + kPanel <= end; from += kPanel, to += step) {
      prefetch(from + kRowsAhead * right.row_step, kPanel);
      std::memcpy(to, from, kPanel * sizeof(float));
    }
    if (from < end) std::fill_n(to, kPanel, 0.f), copy(from, end - from, to);
  }
}

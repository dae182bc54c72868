// Matrix products, blocked for the caches as in Goto and van de Geijn (2008).
//
// A tile of the result stays in registers while a panel of the right factor, copied so that it is
// contiguous, stays in the first cache. The left factor is read in place unless it is transposed.
#pragma once

#include "matrix.h"
#include "threads.h"

#ifndef ZOO_LANES
#ifdef __AVX512F__
#define ZOO_LANES 16
#else
#define ZOO_LANES 8
#endif
#endif

constexpr long kLanes = ZOO_LANES;
constexpr long kTileRows = 6, kPanel = 2 * kLanes;  // twelve sums: all that AVX2 has room for
constexpr long kMostDepth = 4096 / kPanel, kMostRows = 240;

typedef float Vector __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
typedef float Eight __attribute__((vector_size(32), aligned(4), may_alias));

// tile = start + left * panel. A start of null is zeros.
template <int kRows, int kVectors>
void multiply_tile(const Matrix& left, const float* panel, const float* start, long start_step,
                   float* tile, long tile_step) {
  Vector sums[kRows][kVectors] = {};
  const float* column = left.data;
  const long row_step = left.row_step, column_step = left.column_step;
#pragma GCC unroll 2
  for (const float* end = panel + left.columns * kPanel; panel < end; panel += kPanel) {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) {
        sums[row][v] += column[row * row_step] * reinterpret_cast<const Vector*>(panel)[v];
      }
    }
    column += column_step;
  }
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      if (start) sums[row][v] += reinterpret_cast<const Vector*>(start + row * start_step)[v];
      reinterpret_cast<Vector*>(tile + row * tile_step)[v] = sums[row][v];
    }
  }
}

// What a product is added to: zeros, a bias (a `step` of 0), or the result's own earlier values.
struct Start {
  const float* data = nullptr;
  long step = 0;

  Start at(long row, long column) const {
    return {data ? data + row * step + column : nullptr, step};
  }
};

inline Start own_values(const Matrix& result) { return {result.data, result.row_step}; }

// For a result of one tile or less.
inline void multiply_tile(const Matrix& left, const float* panel, Start start, const Matrix& tile) {
  static constexpr decltype(&multiply_tile<1, 1>) kBySize[2][kTileRows] = {
      {multiply_tile<1, 1>, multiply_tile<2, 1>, multiply_tile<3, 1>,  //
       multiply_tile<4, 1>, multiply_tile<5, 1>, multiply_tile<6, 1>},
      {multiply_tile<1, 2>, multiply_tile<2, 2>, multiply_tile<3, 2>,  //
       multiply_tile<4, 2>, multiply_tile<5, 2>, multiply_tile<6, 2>}};
  const auto multiply = kBySize[tile.columns > kLanes][tile.rows - 1];
  if (tile.columns % kLanes == 0) {
    return multiply(left, panel, start.data, start.step, tile.data, tile.row_step);
  }
  alignas(64) float whole[kTileRows][kPanel];
  multiply(left, panel, nullptr, 0, whole[0], kPanel);
  for (long row = 0; row < tile.rows; ++row) {
    for (long i = 0; i < tile.columns; ++i) {
      tile[row][i] = start.data ? whole[row][i] + start.data[row * start.step + i] : whole[row][i];
    }
  }
}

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
  if (right.column_step == 1) {
    for (long k = 0; k < depth; ++k) {
      __builtin_prefetch(right[k] + kPanel, 0, 2);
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

// Equal parts, none above `most`, each but the last a multiple of `unit`.
inline long part_size(long total, long most, long unit = 1) {
  return total ? ceiling(ceiling(total, ceiling(total, most)), unit) * unit : unit;
}

// Fewer than four rows leave a tile's multipliers idle, so the last two tiles share theirs.
inline long rows_of_tile(long remaining) {
  return remaining >= kTileRows + 4 ? kTileRows : remaining > kTileRows ? remaining - 4 : remaining;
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

  Matrix tile(long index, long rows, long depth) {
    return {values_ + index * kStep, rows, depth, 1, kWidth};
  }

 private:
  // The odd line between tiles keeps them out of each other's sets in the cache.
  static constexpr long kWidth = 8, kStep = kWidth * kMostDepth + 16;
  alignas(64) float values_[kMostRows / kTileRows * kStep];
};

// result = start + left * right, in one thread, for at most kMostRows rows. `panel_of(k, depth,
// column, width)` gives that part of the right factor as a panel.
template <typename PanelOf>
void multiply_block(const Matrix& left, const PanelOf& panel_of, Start start,
                    const Matrix& result) {
  static thread_local Tiles tiles;
  const bool is_transposed = left.column_step != 1;
  const long most = part_size(left.columns, kMostDepth, 8);
  long k = 0;
  do {
    const Matrix part = left.some_columns(k, std::min(most, left.columns - k));
    if (is_transposed) tiles.fill(part);
    for (long column = 0; column < result.columns; column += kPanel) {
      const Matrix strip = result.some_columns(column, std::min(kPanel, result.columns - column));
      const float* panel = panel_of(k, part.columns, column, strip.columns);
      for (long row = 0, index = 0, rows; row < result.rows; row += rows, ++index) {
        rows = rows_of_tile(result.rows - row);
        for (long i = 0; i < rows; ++i) __builtin_prefetch(strip[row + i], 1);
        multiply_tile(
            is_transposed ? tiles.tile(index, rows, part.columns) : part.some_rows(row, rows),
            panel, start.at(row, column), strip.some_rows(row, rows));
      }
    }
    start = own_values(result);
  } while ((k += most) < left.columns);
}

// result = start + left * right. Either factor may be transposed.
inline void multiply(const Matrix& left, const Matrix& right, const Matrix& result,
                     Start start = {}) {
  constexpr long kLeastWork = 1 << 19, kLeastSide = 96;
  long downs = ceiling(result.rows, kMostRows), acrosses = ceiling(result.columns, 1024);
  const long threads = Pool::shared().threads();
  const long wanted =
      threads > 1 ? std::min(4 * threads, result.size() * left.columns / kLeastWork) : 1;
  while (result.size() && (downs * acrosses < wanted ||
                           (downs * acrosses % threads && downs * acrosses < 4 * wanted))) {
    const long rows = result.rows / downs, columns = result.columns / acrosses;
    if (std::max(rows, columns) < kLeastSide) break;
    // Each block copies its part of the right factor, and of a transposed left one.
    const bool is_tall = left.column_step != 1 ? rows > columns : columns < kLeastSide;
    ++(is_tall ? downs : acrosses);
  }
  if (!result.size()) return;
  const long rows = part_size(result.rows, ceiling(result.rows, downs), kTileRows);
  const long columns = part_size(result.columns, ceiling(result.columns, acrosses), kPanel);
  downs = ceiling(result.rows, rows), acrosses = ceiling(result.columns, columns);
  for_each(downs * acrosses, [&](long block) {
    const long row = block / acrosses * rows, column = block % acrosses * columns;
    const Matrix part = result.some_rows(row, std::min(rows, result.rows - row))
                            .some_columns(column, std::min(columns, result.columns - column));
    alignas(64) float panel[kMostDepth * kPanel];
    const auto panel_of = [&](long k, long depth, long first, long width) {
      fill_panel(right.some_rows(k, depth).some_columns(column + first, width), panel);
      return panel;
    };
    multiply_block(left.some_rows(row, part.rows), panel_of, start.at(row, column), part);
  });
}

// A right factor that serves many products, as in a recurrent layer, and so is copied only once.
class Panels {
 public:
  explicit Panels(const Matrix& right)
      : panels_(ceiling(right.columns, kPanel), right.rows * kPanel) {
    for_rows(panels_, [&](long index) {
      const long column = index * kPanel;
      fill_panel(right.some_columns(column, std::min(kPanel, right.columns - column)),
                 panels_[index]);
    });
  }

  // result = start + left * this, in one thread.
  void multiply(const Matrix& left, const Matrix& result, Start start = {}) const {
    const auto panel_of = [&](long k, long, long column, long) {
      return panels_[column / kPanel] + k * kPanel;
    };
    for (long row = 0; row < left.rows; row += kMostRows) {
      const long rows = std::min(kMostRows, left.rows - row);
      multiply_block(left.some_rows(row, rows), panel_of, start.at(row, 0),
                     result.some_rows(row, rows));
    }
  }

 private:
  Scratch panels_;
};

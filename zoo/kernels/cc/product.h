// Matrix products, blocked for the caches as in Goto and van de Geijn (2008).
//
// A tile of the result stays in registers while a panel of the right factor, copied so that it is
// contiguous, stays in the first cache. The left factor is read in place unless it is transposed.
#pragma once

#include "packing.h"
#include "pairs.h"
#include "threads.h"
#include "tile.h"

// Equal parts, none above `most`, each but the last a multiple of `unit`.
inline long part_size(long total, long most, long unit = 1) {
  return total ? ceiling(ceiling(total, ceiling(total, most)), unit) * unit : unit;
}

// result = start + left * right, in one thread, for at most kMostRows rows. `panel_of(k, depth,
// column, width)` gives that part of the right factor as a panel, of pairs if `in_pairs`.
template <typename PanelOf>
void multiply_block(const Matrix& left, const PanelOf& panel_of, Start start, const Matrix& result,
                    bool in_pairs) {
  static thread_local Tiles tiles;
  static thread_local Pairs<kMostRows> pairs;
  const bool is_transposed = left.column_step != 1;
  const long most = part_size(left.columns, kMostDepth << in_pairs, 8);
  long k = 0;
  do {
    const Matrix given = left.some_columns(k, std::min(most, left.columns - k));
    const Matrix part = in_pairs ? pairs.of(given) : given;
    if (is_transposed) tiles.fill(part);
    for (long column = 0; column < result.columns; column += kPanel) {
      const Matrix strip = result.some_columns(column, std::min(kPanel, result.columns - column));
      const float* panel = panel_of(k, given.columns, column, strip.columns);
      for (long row = 0, index = 0, rows; row < result.rows; row += rows, ++index) {
        rows = rows_of_tile(result.rows - row);
        for (long i = 0; i < rows; ++i) __builtin_prefetch(strip[row + i], 1);
        multiply_tile(is_transposed ? tiles.tile(index, rows, part) : part.some_rows(row, rows),
                      panel, start.at(row, column), strip.some_rows(row, rows));
      }
    }
    start = own_values(result);
  } while ((k += most) < left.columns);
}

// The rows and columns of the blocks that threads take: a few for each, if they are worth it.
inline std::pair<long, long> block_size(const Matrix& left, const Matrix& result) {
  constexpr long kLeastWork = 1 << 19, kLeastSide = 96;
  const long threads = Pool::shared().threads(), work = result.size() * left.columns;
  const long wanted = threads > 1 ? std::min(4 * threads, work / kLeastWork) : 1;
  const auto suffices = [&](long blocks) {
    return blocks >= wanted && (blocks % threads == 0 || blocks >= 4 * wanted);
  };
  long downs = ceiling(result.rows, kMostRows), acrosses = ceiling(result.columns, 1024);
  while (!suffices(downs * acrosses)) {
    const long rows = result.rows / downs, columns = result.columns / acrosses;
    if (std::max(rows, columns) < kLeastSide) break;
    // Each block copies its part of the right factor, and of a transposed left one.
    const bool is_tall =
        left.column_step != 1 ? rows > columns : columns < (rows < 160 ? kLeastSide : 256);
    ++(is_tall ? downs : acrosses);
  }
  return {part_size(result.rows, ceiling(result.rows, downs), kTileRows),
          part_size(result.columns, ceiling(result.columns, acrosses), kPanel)};
}

// result = start + left * right. Either factor may be transposed. If `is_coarse`, they may be
// rounded to bfloat16.
inline void multiply(const Matrix& left, const Matrix& right, const Matrix& result,
                     Start start = {}, bool is_coarse = false) {
  if (!result.size()) return;
  const bool in_pairs = is_coarse && gains_from_pairs(result.rows, left.columns, result.columns);
  const auto fill = in_pairs ? fill_panel_of_pairs : fill_panel;
  const std::pair<long, long> size = block_size(left, result);
  const long rows = size.first, columns = size.second;
  const long downs = ceiling(result.rows, rows), acrosses = ceiling(result.columns, columns);
  for_each(downs * acrosses, [&](long block) {
    const long row = block / acrosses * rows, column = block % acrosses * columns;
    const Matrix part = result.some_rows(row, std::min(rows, result.rows - row))
                            .some_columns(column, std::min(columns, result.columns - column));
    alignas(64) float panel[kMostDepth * kPanel];
    const auto panel_of = [&](long k, long depth, long first, long width) {
      fill(right.some_rows(k, depth).some_columns(column + first, width), panel);
      return panel;
    };
    multiply_block(left.some_rows(row, part.rows), panel_of, start.at(row, column), part, in_pairs);
  });
}

// A right factor that serves many products, as in a recurrent layer, and so is copied only once.
class Panels {
 public:
  explicit Panels(const Matrix& right, bool is_coarse = false)
      : in_pairs_(is_coarse && gains_from_pairs(kMostRows, right.rows, right.columns)),
        panels_(ceiling(right.columns, kPanel), ceiling(right.rows, 1 + in_pairs_) * kPanel) {
    const auto fill = in_pairs_ ? fill_panel_of_pairs : fill_panel;
    for_rows(panels_, [&](long index) {
      const long column = index * kPanel;
      fill(right.some_columns(column, std::min(kPanel, right.columns - column)), panels_[index]);
    });
  }

  // result = start + left * this, in one thread.
  void multiply(const Matrix& left, const Matrix& result, Start start = {}) const {
    const auto panel_of = [&](long k, long, long column, long) {
      return panels_[column / kPanel] + (k >> in_pairs_) * kPanel;
    };
    for (long row = 0; row < left.rows; row += kMostRows) {
      const long rows = std::min(kMostRows, left.rows - row);
      multiply_block(left.some_rows(row, rows), panel_of, start.at(row, 0),
                     result.some_rows(row, rows), in_pairs_);
    }
  }

 private:
  const bool in_pairs_;
  Scratch panels_;
};

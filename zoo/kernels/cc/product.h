// Matrix products, blocked for the caches as in Goto and van de Geijn (2008).
//
// A tile of the result stays in registers, and a few rows of the left factor in the first cache.
// Panels of the right factor, copied so that they are contiguous, stream by from the second.
#pragma once

#include "packing.h"
#include "pairs.h"
#include "threads.h"
#include "tile.h"

constexpr long kMostColumns = 12 * kPanel;  // of the right factor, in the cache at once

// Equal parts, none above `most`, each but the last a multiple of `unit`.
inline long part_size(long total, long most, long unit = 1) {
  if (total <= most) return most;
  return ceiling(ceiling(total, ceiling(total, most)), unit) * unit;
}

// result = start + left * right, for a depth of up to kMostDepth values or pairs.
inline void multiply_rows(const Matrix& left, PanelView right, Start start, const Matrix& result,
                          bool in_pairs) {
  static thread_local LeftCopy copied;
  const bool is_transposed = left.column_step != 1;
  const long most = is_transposed ? LeftCopy::kMostRows : left.rows;
  for (long first = 0; first < left.rows; first += most) {
    Matrix part = left.some_rows(first, std::min(most, left.rows - first));
    if (is_transposed && (in_pairs || left.column_step >= kMostDepth)) {
      part = copied.of_columns(part, in_pairs);
    }
    for (long row = 0, rows; row < part.rows; row += rows) {
      rows = rows_of_tile(part.rows - row);
      const Matrix some = part.some_rows(row, rows);
      const long later = is_transposed || left.columns <= kShallow ? 0 : part.rows - row - rows;
      multiply_tiles(in_pairs && !is_transposed ? copied.of_rows(some) : some, right,
                     start.at(first + row, 0), result.some_rows(first + row, rows),
                     part.some_rows(row + rows, std::min(later, kTileRows)));
    }
  }
}

// result = start + left * right, in one thread. `panels_of(k, depth, column, width)` gives that
// part of the right factor, in pairs if `in_pairs`.
template <typename PanelsOf>
void multiply_block(const Matrix& left, const PanelsOf& panels_of, Start start,
                    const Matrix& result, bool in_pairs) {
  const long deepest = part_size(left.columns, kMostDepth << in_pairs, 8);
  const long widest = part_size(result.columns, kMostColumns, kPanel);
  for (long column = 0; column < result.columns; column += widest) {
    const Matrix strip = result.some_columns(column, std::min(widest, result.columns - column));
    for (long k = 0; !k || k < left.columns; k += deepest) {
      const Matrix part = left.some_columns(k, std::min(deepest, left.columns - k));
      multiply_rows(part, panels_of(k, part.columns, column, strip.columns),
                    k ? own_values(strip) : start.at(0, column), strip, in_pairs);
    }
  }
}

// Copies a right factor into `memory`.
inline PanelView as_panels(const Matrix& right, bool in_pairs, float* memory) {
  // The odd line between panels keeps them out of each other's sets in the cache.
  const long step = ceiling(right.rows, 1 + in_pairs) * kPanel + 16;
  (in_pairs ? fill_panels_of_pairs : fill_panels)(right, memory, step);
  return {memory, step};
}

// result = start + left * right, in one thread.
inline void multiply_alone(const Matrix& left, const Matrix& right, const Matrix& result,
                           Start start, bool in_pairs) {
  const bool has_whole_vectors = right.column_step == 1 && right.columns % kLanes == 0;
  if (!in_pairs && has_whole_vectors && right.rows <= kShallow &&
      (left.rows <= kShallow || right.row_step <= 2 * kPanel)) {
    return multiply_rows(left, {right.data, kPanel, right.row_step}, start, result, false);
  }
  const auto panels_of = [&](long k, long depth, long column, long width) {
    alignas(64) static thread_local float memory[(kMostDepth + 1) * (kMostColumns + kPanel)];
    return as_panels(right.some_rows(k, depth).some_columns(column, width), in_pairs, memory);
  };
  multiply_block(left, panels_of, start, result, in_pairs);
}

// The rows and columns of the blocks that so many threads take.
inline std::pair<long, long> block_size(const Matrix& result, long threads) {
  constexpr long kLeastSide = 96, kMostRows = 1024;
  long downs = ceiling(result.rows, kMostRows), acrosses = ceiling(result.columns, kMostColumns);
  while (downs * acrosses % threads && downs * acrosses < 8 * threads) {
    const long rows = result.rows / downs, columns = result.columns / acrosses;
    if (std::max(rows, columns) < kLeastSide) break;
    ++(rows > columns ? downs : acrosses);
  }
  return {ceiling(result.rows, downs * kTileRows) * kTileRows,
          ceiling(result.columns, acrosses * kPanel) * kPanel};
}

// result = start + left * right. Either factor may be transposed. If `is_coarse`, they may be
// rounded to bfloat16.
inline void multiply(const Matrix& left, const Matrix& right, const Matrix& result,
                     Start start = {}, bool is_coarse = false) {
  constexpr long kLeastWork = 1 << 19;  // for a thread
  const bool in_pairs = is_coarse && gains_from_pairs(result.rows, left.columns, result.columns);
  const long wanted = result.size() * left.columns / kLeastWork;
  const long threads = wanted < 2 ? 1 : std::min(wanted, Pool::shared().threads());
  if (!result.size()) return;
  if (threads < 2) return multiply_alone(left, right, result, start, in_pairs);
  const std::pair<long, long> size = block_size(result, threads);
  const long rows = size.first, columns = size.second;
  const long downs = ceiling(result.rows, rows), acrosses = ceiling(result.columns, columns);
  for_each(downs * acrosses, [&](long block) {
    const long row = block / acrosses * rows, column = block % acrosses * columns;
    const Matrix part = result.some_rows(row, std::min(rows, result.rows - row))
                            .some_columns(column, std::min(columns, result.columns - column));
    multiply_alone(left.some_rows(row, part.rows), right.some_columns(column, part.columns), part,
                   start.at(row, column), in_pairs);
  });
}

// A right factor that serves many products, as in a recurrent layer, and so is copied only once.
class Panels {
 public:
  explicit Panels(const Matrix& right, bool is_coarse = false)
      : in_pairs_(is_coarse && gains_from_pairs(kMostDepth, right.rows, right.columns)),
        panels_(ceiling(right.columns, kPanel), ceiling(right.rows, 1 + in_pairs_) * kPanel) {
    for_rows(panels_, [&](long index) {
      const long column = index * kPanel, width = std::min(kPanel, right.columns - column);
      as_panels(right.some_columns(column, width), in_pairs_, panels_[index]);
    });
  }

  // result = start + left * this, in one thread.
  void multiply(const Matrix& left, const Matrix& result, Start start = {}) const {
    const auto panels_of = [&](long k, long, long column, long) {
      return PanelView{panels_.data + (k >> in_pairs_) * kPanel, panels_.columns}.from(column);
    };
    multiply_block(left, panels_of, start, result, in_pairs_);
  }

 private:
  const bool in_pairs_;
  Scratch panels_;
};

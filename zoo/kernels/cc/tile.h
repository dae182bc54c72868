// The innermost part of a matrix product: a tile of the result, which stays in registers.
#pragma once

#include <immintrin.h>

#include <utility>

#include "matrix.h"

#ifndef ZOO_LANES
#ifdef __AVX512F__
#define ZOO_LANES 16
#else
#define ZOO_LANES 8
#endif
#endif

#if defined(__AVX512BF16__) && ZOO_LANES == 16
#define ZOO_HAS_PAIRS 1
#else
#define ZOO_HAS_PAIRS 0
#endif

constexpr long kLanes = ZOO_LANES;
// AVX2 has registers for twelve sums, and AVX-512 gains nothing from more than sixteen.
constexpr long kTileRows = kLanes == 16 ? 8 : 6, kPanel = 2 * kLanes;
constexpr long kMostDepth = 256;
constexpr long kShallow = 32;  // a depth too small to repay any copying or prefetching

// Part of a right factor, as strips of kPanel columns.
struct PanelView {
  const float* data;
  long panel_step, row_step = kPanel;

  PanelView from(long column) const {
    return {data + column / kPanel * panel_step, panel_step, row_step};
  }
};

typedef float Vector __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
typedef float Eight __attribute__((vector_size(32), aligned(4), may_alias));

template <bool kPairs>
inline void accumulate(Vector& sums, const float& left, const Vector& right) {
#if ZOO_HAS_PAIRS
  if constexpr (kPairs) {
    sums = _mm512_dpbf16_ps(sums, (__m512bh)right, (__m512bh)_mm512_set1_ps(left));
    return;
  }
#endif
  sums += left * right;
}

// tile = start + left * panel. A start of null is zeros.
template <int kRows, int kVectors, bool kPairs>
void multiply_tile(const Matrix& left, const float* panel, long panel_row_step, const float* start,
                   long start_step, float* tile, long tile_step) {
  Vector sums[kRows][kVectors] = {};
  const float* column = left.data;
  const long row_step = left.row_step, column_step = left.column_step;
#pragma GCC unroll 2
  for (long k = left.columns; k; --k, panel += panel_row_step) {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) {
        accumulate<kPairs>(sums[row][v], column[row * row_step],
                           reinterpret_cast<const Vector*>(panel)[v]);
      }
    }
    column += column_step;
  }
#pragma GCC unroll 8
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

template <int... kRows>
auto tile_function(const Matrix& left, long columns, std::integer_sequence<int, kRows...>) {
  static constexpr decltype(&multiply_tile<1, 1, false>) kFunctions[2][2][kTileRows] = {
      {{multiply_tile<kRows + 1, 1, false>...}, {multiply_tile<kRows + 1, 2, false>...}},
      {{multiply_tile<kRows + 1, 1, ZOO_HAS_PAIRS>...},
       {multiply_tile<kRows + 1, 2, ZOO_HAS_PAIRS>...}}};
  return kFunctions[left.holds_pairs][columns > kLanes][left.rows - 1];
}

// For a result of kTileRows rows or fewer. Meanwhile it asks for `ahead`, a little at a time.
inline void multiply_tiles(const Matrix& left, PanelView right, Start start, const Matrix& result,
                           const Matrix& ahead) {
  constexpr auto kCounts = std::make_integer_sequence<int, kTileRows>();
  const auto multiply = tile_function(left, kPanel, kCounts);
  const long portion =
      ahead.rows ? ceiling(ahead.columns, ceiling(result.columns, kPanel) * 16) * 16 : 0;
  long column = 0;
  for (long asked = 0; column + kPanel <= result.columns; column += kPanel, asked += portion) {
    for (long row = 0; row < ahead.rows && asked < ahead.columns; ++row) {
      prefetch(ahead[row] + asked, portion);
    }
    for (long row = 0; row < left.rows && left.columns > kShallow; ++row) {
      prefetch(result[row] + column, kPanel);
    }
    multiply(left, right.from(column).data, right.row_step, start.at(0, column).data, start.step,
             result.data + column, result.row_step);
  }
  const long rest = result.columns - column;
  if (!rest) return;
  alignas(64) float whole[kTileRows][kPanel];
  tile_function(left, rest, kCounts)(left, right.from(column).data, right.row_step, nullptr, 0,
                                     whole[0], kPanel);
  for (long row = 0; row < left.rows; ++row) {
    if (start.data) add_scaled(1.f, start.at(row, column).data, rest, whole[row]);
    copy(whole[row], rest, result[row] + column);
  }
}

// Fewer than four rows leave a tile's multipliers idle, so the last two tiles share theirs.
inline long rows_of_tile(long remaining) {
  return remaining >= kTileRows + 4 ? kTileRows : remaining > kTileRows ? remaining - 4 : remaining;
}

// A view of float32 values in rows, and memory to put them in.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#define VECTORISED _Pragma("omp simd")

inline long ceiling(long value, long divisor) { return (value + divisor - 1) / divisor; }

struct Matrix {
  float* data;
  long rows, columns;
  long row_step = columns, column_step = 1;
  bool holds_pairs = false;  // of bfloat16 values; see pairs.h

  float* operator[](long row) const { return data + row * row_step; }
  long size() const { return rows * columns; }
  void clear() const { std::fill_n(data, size(), 0.f); }  // of rows with no gaps between them
  Matrix transposed() const { return {data, columns, rows, column_step, row_step, holds_pairs}; }
  Matrix some_rows(long first, long count) const {
    return {data + first * row_step, count, columns, row_step, column_step, holds_pairs};
  }
  Matrix some_columns(long first, long count) const {
    return {data + first * column_step, rows, count, row_step, column_step, holds_pairs};
  }
};

inline void copy(const float* from, long count, float* to) {
  if (count && from != to) std::memcpy(to, from, count * sizeof(float));
}

inline void prefetch(const float* values, long count) {
  for (long i = 0; i < count; i += 16) __builtin_prefetch(values + i);
}

// Uninitialised memory. Make it before any parallel work, where nothing may throw.
template <typename T>
struct Buffer {
  explicit Buffer(long count)
      : values(static_cast<T*>(std::aligned_alloc(64, (count * sizeof(T) / 64 + 1) * 64))) {
    if (!values) throw std::bad_alloc();
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { std::free(values); }

  T* const values;
};

struct Scratch : private Buffer<float>, Matrix {
  Scratch(long rows, long columns) : Buffer(rows * columns), Matrix{values, rows, columns} {}
};

// to += factor * from
template <typename T>
void add_scaled(T factor, const T* from, long count, T* to) {
  VECTORISED
  for (long i = 0; i < count; ++i) to[i] += factor * from[i];
}

inline void add_rows(const Matrix& matrix, float* sums) {
  std::fill_n(sums, matrix.columns, 0.f);
  for (long row = 0; row < matrix.rows; ++row) add_scaled(1.f, matrix[row], matrix.columns, sums);
}

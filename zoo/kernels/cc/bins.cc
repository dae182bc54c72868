// The product of piecewise-linear numbers (input_fns/features/number.py) and a dense kernel.
//
// A number's bins are full up to one of them, and empty after it. So running sums of the kernel's
// rows give its whole share at once, and only the bin that is partly filled needs a product.
#include "op.h"

inline long first_difference(const float* a, const float* b, long begin, long end) {
  for (; begin + 8 <= end; begin += 8) {
    const __m256 differ =
        _mm256_cmp_ps(_mm256_loadu_ps(a + begin), _mm256_loadu_ps(b + begin), _CMP_NEQ_UQ);
    if (const int places = _mm256_movemask_ps(differ)) return begin + __builtin_ctz(places);
  }
  return std::mismatch(a + begin, a + end, b + begin).first - a;
}

#define BINS_INPUTS "x: float", "empty: float", "full: float", "sizes: int32"

// The BINS_INPUTS. `empty` and `full` are each bin's value in those states. The result is right for
// any x, though fast only for such an encoding.
struct Bins {
  explicit Bins(Call& call)
      : x(call.input(0)),
        empty(call.list<float>(1)),
        full(call.list<float>(2)),
        sizes(call.list<int>(3)) {
    long total = 0;
    for (const int size : sizes) {
      REQUIRE(size > 0);
      total += size;
    }
    REQUIRE(total == x.columns && empty.size == total && full.size == total);
  }

  // Calls task(number, begin, end) with each number's bins. In a table of running sums, the number
  // has the rows from begin + number to end + number: one more than it has bins.
  template <typename Task>
  void for_numbers(const Task& task) const {
    for (long number = 0, begin = 0; number < sizes.size; begin += sizes[number++]) {
      task(number, begin, begin + sizes[number]);
    }
  }

  // Calls whole(row of the running sums), and partly(bin, its value above empty).
  template <typename Whole, typename Partly>
  void read(long row, const Whole& whole, const Partly& partly) const {
    const float* values = x[row];
    for_numbers([&](long number, long begin, long end) {
      if (std::all_of(values + begin, values + end, [](float value) { return value == 0; })) {
        return;  // a missing number
      }
      long bin = first_difference(values, full.data, begin, end);
      whole(bin + number);
      for (; (bin = first_difference(values, empty.data, bin, end)) < end; ++bin) {
        partly(bin, values[bin] - empty[bin]);
      }
    });
  }

  Matrix x;
  List<float> empty, full;
  List<int> sizes;
};

DEFINE_OP(ZooBinsProduct, {BINS_INPUTS, "kernel: float"}, {"product: float"}) {
  const Bins bins(call);
  const Matrix kernel = call.input(4);
  const long units = kernel.columns;
  REQUIRE(kernel.rows == bins.x.columns);
  const Matrix y = call.output(0, {bins.x.rows, units});
  const Scratch sums(kernel.rows + bins.sizes.size, units);
  bins.for_numbers([&](long number, long begin, long end) {
    std::fill_n(sums[begin + number], units, 0.f);
    for (long i = begin; i < end; ++i)
      add_scaled(bins.empty[i], kernel[i], units, sums[begin + number]);
    for (long i = begin; i < end; ++i) {
      copy(sums[i + number], units, sums[i + number + 1]);
      add_scaled(bins.full[i] - bins.empty[i], kernel[i], units, sums[i + number + 1]);
    }
  });
  for_rows(y, [&](long row) {
    std::fill_n(y[row], units, 0.f);
    bins.read(
        row, [&](long place) { add_scaled(1.f, sums[place], units, y[row]); },
        [&](long bin, float part) { add_scaled(part, kernel[bin], units, y[row]); });
  });
}

DEFINE_OP(ZooBinsProductGradient, {BINS_INPUTS, "upstream: float"}, {"d_kernel: float"}) {
  const Bins bins(call);
  const Matrix upstream = call.input(4);
  const long units = upstream.columns;
  REQUIRE(upstream.rows == bins.x.rows);
  const Matrix d_kernel = call.output(0, {bins.x.columns, units});
  const Scratch d_sums(d_kernel.rows + bins.sizes.size, units);
  d_kernel.clear();
  d_sums.clear();
  for (long row = 0; row < upstream.rows; ++row) {
    bins.read(
        row, [&](long place) { add_scaled(1.f, upstream[row], units, d_sums[place]); },
        [&](long bin, float part) { add_scaled(part, upstream[row], units, d_kernel[bin]); });
  }
  bins.for_numbers([&](long number, long begin, long end) {
    for (long i = end - 1; i >= begin; --i) {
      add_scaled(bins.full[i] - bins.empty[i], d_sums[i + number + 1], units, d_kernel[i]);
      add_scaled(1.f, d_sums[i + number + 1], units, d_sums[i + number]);
    }
    for (long i = begin; i < end; ++i)
      add_scaled(bins.empty[i], d_sums[begin + number], units, d_kernel[i]);
  });
}

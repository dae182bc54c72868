// Convolutions along the lines of images, by Fourier transforms that stay in the cache.
//
// A transform down the images leaves P lines of each, and each line has a kernel of its own. A task
// takes one of the P: it transforms that line of a few images across, into Q frequencies, mixes the
// channels of each frequency by one product, and transforms them back.
#include "op.h"
#include "product.h"

constexpr long kLinesAtOnce = 32;

// [Q, rows, channels], as a matrix with a row for each frequency.
struct Spectra {
  Matrix all;
  long channels;

  // The odd line between frequencies keeps them out of each other's sets in the cache.
  static long width(long rows, long channels) { return rows * channels + 16; }
  Matrix of_line(long row) const { return all.some_columns(row * channels, channels); }
  Matrix of_frequency(long q, long rows) const { return {all[q], rows, channels}; }
};

#define LINE_INPUTS \
  "lines: float", "kernels: float", "of_data: float", "of_kernel: float", "back: float"

// The LINE_INPUTS: [N, P, W, C], [P, taps, C, F], and the maps [Q, W], [Q, taps] and [W, Q].
struct Lines {
  explicit Lines(Call& call)
      : lines(call.input(0)),
        kernels(call.input(1)),
        of_data(call.input(2)),
        of_kernel(call.input(3)),
        back(call.input(4)),
        count(call.dimension(0, 0)),
        height(call.dimension(0, 1)) {
    REQUIRE(lines.rows == count * height * width && kernels.rows == height * taps * channels);
    REQUIRE(of_kernel.rows == frequencies && same_shape(back, of_data.transposed()));
  }

  Matrix line(const Matrix& x, long image, long p) const {
    return x.some_rows((image * height + p) * width, width);
  }
  Matrix kernel(const Matrix& x, long p) const {
    return {x[p * taps * channels], taps, channels * filters};
  }

  // A task's memory.
  struct Room {
    Spectra data, results, weights, d_weights;
  };

  // Calls task(p, room) for each of the P, with that line's transformed kernel in `room.weights`.
  template <typename Task>
  void for_lines(const Task& task) const {
    const long data = Spectra::width(kLinesAtOnce, channels);
    const long results = Spectra::width(kLinesAtOnce, filters), weights = channels * filters;
    const long size = frequencies * (data + results + 2 * weights);
    for_each_with_scratch(height, size, [&](long p, float* free) {
      const auto take = [&](long width, long columns) {
        return Spectra{{std::exchange(free, free + frequencies * width), frequencies, width},
                       columns};
      };
      const Room room{take(data, channels), take(results, filters), take(weights, filters),
                      take(weights, filters)};
      multiply(of_kernel, kernel(kernels, p), room.weights.all);
      task(p, room);
    });
  }

  // Transforms line p of `rows` images, from the one numbered `first` on.
  void transform(const Matrix& map, const Matrix& x, long p, long first, long rows,
                 const Spectra& to) const {
    for (long i = 0; i < rows; ++i) {
      prefetch(line(x, first + i + 2, p).data, width * x.columns);
      multiply(map, line(x, first + i, p), to.of_line(i));
    }
  }

  void transform_back(const Matrix& map, const Spectra& from, long p, long first, long rows,
                      const Matrix& x) const {
    for (long i = 0; i < rows; ++i) {
      prefetch(line(x, first + i + 2, p).data, width * x.columns);
      multiply(map, from.of_line(i), line(x, first + i, p));
    }
  }

  Matrix lines, kernels, of_data, of_kernel, back;
  long count, height;
  long width = of_data.columns, frequencies = of_data.rows, taps = of_kernel.columns;
  long channels = lines.columns, filters = kernels.columns;
};

DEFINE_OP(ZooLineConvolution, {LINE_INPUTS}, {"results: float"}) {
  const Lines in(call);
  const Matrix results = call.output(0, {in.count, in.height, in.width, in.filters});
  in.for_lines([&](long p, const Lines::Room& room) {
    for (long first = 0; first < in.count; first += kLinesAtOnce) {
      const long rows = std::min(kLinesAtOnce, in.count - first);
      in.transform(in.of_data, in.lines, p, first, rows, room.data);
      for (long q = 0; q < in.frequencies; ++q) {
        multiply(room.data.of_frequency(q, rows), room.weights.of_frequency(q, in.channels),
                 room.results.of_frequency(q, rows));
      }
      in.transform_back(in.back, room.results, p, first, rows, results);
    }
  });
}

DEFINE_OP(ZooLineConvolutionGradient, {LINE_INPUTS, "upstream: float"},
          {"d_lines: float", "d_kernels: float"}) {
  const Matrix d_lines = call.output_over(0, 0);
  const Lines in(call);
  const Matrix upstream = call.input(5);
  REQUIRE(upstream.rows == in.lines.rows && upstream.columns == in.filters);
  const Matrix d_kernels = call.output(1, {in.height, in.taps, in.channels, in.filters});
  in.for_lines([&](long p, const Lines::Room& room) {
    room.d_weights.all.clear();
    for (long first = 0; first < in.count; first += kLinesAtOnce) {
      const long rows = std::min(kLinesAtOnce, in.count - first);
      in.transform(in.of_data, in.lines, p, first, rows, room.data);
      in.transform(in.back.transposed(), upstream, p, first, rows, room.results);
      for (long q = 0; q < in.frequencies; ++q) {
        const Matrix data = room.data.of_frequency(q, rows);
        const Matrix d_results = room.results.of_frequency(q, rows);
        const Matrix d_weights = room.d_weights.of_frequency(q, in.channels);
        multiply(data.transposed(), d_results, d_weights, own_values(d_weights));
        multiply(d_results, room.weights.of_frequency(q, in.channels).transposed(), data);
      }
      in.transform_back(in.of_data.transposed(), room.data, p, first, rows, d_lines);
    }
    multiply(in.of_kernel.transposed(), room.d_weights.all, in.kernel(d_kernels, p));
  });
}

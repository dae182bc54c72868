// A convolution of images and the max pooling after it, an image at a time and in the cache.
//
// Only the pixels that win their pool have a gradient, and the images need none.
#include "op.h"
#include "product.h"

constexpr long kImageParts = 8, kTapsAtOnce = 32, kPoolsAtOnce = 32;

// Images [B, H, W, channels], padded as SAME pads them for a square kernel and a square pool.
struct Images {
  Images(Call& call, long side, long pool)
      : pixels(call.input(0)),
        count(call.dimension(0, 0)),
        height(call.dimension(0, 1)),
        width(call.dimension(0, 2)),
        channels(call.dimension(0, 3)),
        side(side),
        pool(pool) {
    REQUIRE(call.rank(0) == 4 && side > 0 && pool > 0);
  }

  long taps() const { return side * side * channels; }
  long pooled(long size) const { return ceiling(size, pool); }
  long pools() const { return pooled(height) * pooled(width); }
  long line() const { return (width + side - 1) * channels; }
  // Patches are copied eight values at a time, so their source and their rows have some to spare.
  long padded_size() const { return (height + side - 1) * line() + 8; }
  long patch_step() const { return ceiling(taps(), kTapsAtOnce) * kTapsAtOnce; }

  // Gives each pixel a row that holds its neighbourhood.
  void fill_patches(long image, float* padded, const Matrix& patches) const {
    const long margin = (side - 1) / 2, run = side * channels;
    std::fill_n(padded, padded_size(), 0.f);
    for (long y = 0; y < height; ++y) {
      copy(pixels[(image * height + y) * width], width * channels,
           padded + (y + margin) * line() + margin * channels);
    }
    for (long y = 0; y < height; ++y) {
      for (long x = 0; x < width; ++x) {
        const float* from = padded + y * line() + x * channels;
        float* to = patches[y * width + x];
        for (long down = 0; down < side; ++down, from += line(), to += run) {
          for (long i = 0; i < run; i += 8) _mm256_storeu_ps(to + i, _mm256_loadu_ps(from + i));
        }
      }
    }
  }

  // Calls task(part, image, patches) for each image. The images are dealt into so many parts.
  template <typename Task>
  void for_images(long parts, const Task& task) const {
    const Scratch padded(parts, padded_size()), patches(parts * (height * width + 1), patch_step());
    for_each(parts, [&](long part) {
      const Matrix own = patches.some_rows(part * (height * width + 1), height * width);
      own.clear();
      for (long image = part; image < count; image += parts) {
        fill_patches(image, padded[part], own);
        task(part, image, own.some_columns(0, taps()));
      }
    });
  }

  // The pixels of a pool along one axis: the first, and the one after the last.
  std::pair<long, long> span(long index, long size, long pools) const {
    const long first = index * pool - (pools * pool - size) / 2;
    return {std::max(0L, first), std::min(size, first + pool)};
  }

  Matrix pixels;
  long count, height, width, channels, side, pool;
};

// For each filter, the largest response in one pool, and its pixel. NaN counts as the largest.
inline void keep_largest(const Matrix& responses, long width, std::pair<long, long> down,
                         std::pair<long, long> across, float* best, int* winner) {
  const long filters = responses.columns;
  const int first = down.first * width + across.first;
  VECTORISED
  for (long i = 0; i < filters; ++i) best[i] = responses[first][i], winner[i] = first;
  for (long y = down.first; y < down.second; ++y) {
    for (int pixel = y * width + across.first + (y == down.first);
         pixel < y * width + across.second; ++pixel) {
      const float* values = responses[pixel];
      VECTORISED
      for (long i = 0; i < filters; ++i) {
        const float value = values[i], earlier = best[i];
        const int wins = -int((value > earlier) | (value != value));
        best[i] = wins ? value : earlier;
        winner[i] ^= (winner[i] ^ pixel) & wins;
      }
    }
  }
}

DEFINE_OP(ZooFirstConvolution, {"images: float", "kernel: float", "bias: float", "pool: int32"},
          {"pooled: float", "winners: int32"}) {
  const Images images(call, call.dimension(1, 0), call.scalar<int>(3));
  const Matrix kernel = call.input(1), bias = call.input(2);
  const long filters = kernel.columns, pixels = images.height * images.width;
  REQUIRE(kernel.rows == images.taps() && bias.size() == filters);
  const long downs = images.pooled(images.height), acrosses = images.pooled(images.width);
  const auto shape = {images.count, downs, acrosses, filters};
  const Matrix pooled = call.output(0, shape), winners = call.output(1, shape);
  const Panels weights(kernel);
  const long parts = std::min(images.count, std::max(kImageParts, Pool::shared().threads()));
  const Scratch responses(parts * pixels, filters);
  images.for_images(parts, [&](long part, long image, const Matrix& patches) {
    const Matrix own = responses.some_rows(part * pixels, pixels);
    weights.multiply(patches, own, {bias.data});
    for (long down = 0, row = image * downs * acrosses; down < downs; ++down) {
      for (long across = 0; across < acrosses; ++across, ++row) {
        keep_largest(own, images.width, images.span(down, images.height, downs),
                     images.span(across, images.width, acrosses), pooled[row],
                     reinterpret_cast<int*>(winners[row]));
      }
    }
  });
}

DEFINE_OP(ZooFirstConvolutionGradient,
          {"images: float", "kernel: float", "pool: int32", "winners: int32", "upstream: float"},
          {"d_kernel: float"}) {
  const Images images(call, call.dimension(1, 0), call.scalar<int>(2));
  const List<int> winners = call.list<int>(3);
  const Matrix upstream = call.input(4);
  const long filters = upstream.columns, taps = images.taps();
  REQUIRE(upstream.rows == images.count * images.pools() && winners.size == upstream.size());
  unsigned furthest = 0;
#pragma omp simd reduction(max : furthest)
  for (long i = 0; i < winners.size; ++i) furthest = std::max<unsigned>(furthest, winners[i]);
  REQUIRE(!winners.size || furthest < images.height * images.width);
  const long width = images.patch_step(), pools = images.pools();
  const Scratch parts(kImageParts, filters * width), total(filters, width);
  parts.clear();
  images.for_images(parts.rows, [&](long part, long image, const Matrix& patches) {
    for (long first = image * pools; first < (image + 1) * pools; first += kPoolsAtOnce) {
      const long last = std::min(first + kPoolsAtOnce, (image + 1) * pools);
      for (long filter = 0; filter < filters; ++filter) {
        for (long tap = 0; tap < width; tap += kTapsAtOnce) {
          Eight a{}, b{}, c{}, d{};
          for (long i = first * filters + filter; i < last * filters; i += filters) {
            const Eight* patch = reinterpret_cast<const Eight*>(patches[winners[i]] + tap);
            const float slope = upstream.data[i];
            a += slope * patch[0], b += slope * patch[1], c += slope * patch[2],
                d += slope * patch[3];
          }
          Eight* sums = reinterpret_cast<Eight*>(parts[part] + filter * width + tap);
          sums[0] += a, sums[1] += b, sums[2] += c, sums[3] += d;
        }
      }
    }
  });
  add_rows(parts, total.data);
  const Matrix d_kernel = call.output(0, {images.side, images.side, images.channels, filters});
  for (long tap = 0; tap < taps; ++tap) {
    for (long filter = 0; filter < filters; ++filter) d_kernel[tap][filter] = total[filter][tap];
  }
}

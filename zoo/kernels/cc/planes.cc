// A linear map along each of the two axes of images, an image at a time and in the cache.
//
// One side is images [N, H, W, C], and the other planes [P * Q, N, C], on which a stack of products
// can then mix the channels. Each op is the other's gradient, with the maps transposed.
#include "op.h"
#include "product.h"

// Calls task(image, half), where `half` is memory for one image that is mapped down but not across.
template <typename Task>
void for_halves(long images, long rows, long columns, const Task& task) {
  const long parts = std::min(images, 4 * Pool::shared().threads());
  const Scratch halves(parts * rows, columns);
  for_each(parts, [&](long part) {
    for (long image = part * images / parts; image < (part + 1) * images / parts; ++image) {
      task(image, halves.some_rows(part * rows, rows));
    }
  });
}

// `down` is [P, H], and `across` [Q, W].
DEFINE_OP(ZooToPlanes, {"images: float", "down: float", "across: float"}, {"planes: float"}) {
  const Matrix images = call.input(0), down = call.input(1), across = call.input(2);
  const long count = call.dimension(0, 0), height = down.columns, width = across.columns;
  const long channels = images.columns, line = width * channels, step = count * channels;
  REQUIRE(images.rows == count * height * width);
  const Matrix planes = call.output(0, {down.rows * across.rows, count, channels});
  for_halves(count, down.rows, line, [&](long image, const Matrix& half) {
    multiply(down, {images.data + image * height * line, height, line}, half);
    for (long p = 0; p < down.rows; ++p) {
      float* own = planes[p * across.rows * count + image];
      multiply(across, {half[p], width, channels}, {own, across.rows, channels, step});
    }
  });
}

// `down` is [H, P], and `across` [W, Q].
DEFINE_OP(ZooFromPlanes, {"planes: float", "down: float", "across: float"}, {"images: float"}) {
  const Matrix planes = call.input(0), down = call.input(1), across = call.input(2);
  const long count = call.dimension(0, 1), height = down.rows, width = across.rows;
  const long channels = planes.columns, line = width * channels, step = count * channels;
  REQUIRE(planes.rows == down.columns * across.columns * count);
  const Matrix images = call.output(0, {count, height, width, channels});
  for_halves(count, down.columns, line, [&](long image, const Matrix& half) {
    for (long p = 0; p < down.columns; ++p) {
      float* own = planes[p * across.columns * count + image];
      multiply(across, {own, across.columns, channels, step}, {half[p], width, channels});
    }
    multiply(down, half, {images.data + image * height * line, height, line});
  });
}

// The masks of zoo/layers/dropout.py, bit for bit: TensorFlow's Philox-4x32-10 (Salmon et al.,
// 2011), read as 16-bit draws.
#pragma once

#include <cstdint>

#include "op.h"

#define MASK_INPUTS "random_key: uint64", "counter: uint64", "threshold: int32", "scale: float"

class Mask {
 public:
  // From the four MASK_INPUTS, of which the first has this index.
  Mask(Call& call, int index)
      : key_(call.scalar<uint64_t>(index)),
        counter_(call.list<uint64_t>(index + 1)),
        threshold_(call.scalar<int>(index + 2)),
        scale_(call.scalar(index + 3)) {
    REQUIRE(counter_.size == 2);
  }

  bool keeps_all() const { return threshold_ == INT16_MIN && scale_ == 1; }

  // to = from * the mask's values, beginning with value number `first`.
  void apply(const float* from, long first, long count, float* to) const {
    if (keeps_all()) return copy(from, count, to);
    const int threshold = threshold_;
    const float scale = scale_;
    for (long done = 0; done < count;) {
      alignas(64) uint32_t words[kDraws / 2];
      const long skipped = (first + done) % 8, some = std::min(count - done, kDraws - skipped);
      fill((first + done) / 8, words);
      typedef int16_t __attribute__((may_alias)) Draw;
      const Draw* draws = reinterpret_cast<Draw*>(words) + skipped;
      VECTORISED
      for (long i = 0; i < some; ++i)
        to[done + i] = from[done + i] * (draws[i] >= threshold ? scale : 0);
      done += some;
    }
  }

 private:
  static constexpr long kDraws = 128;  // eight from each counter

  // Each 32-bit word lies in the low half of a 64-bit lane, whose high half is ignored.
  void fill(uint64_t first, uint32_t* words) const {
    constexpr int kGroups = kDraws / 32;
    __m256i a[kGroups], b[kGroups], c[kGroups], d[kGroups];
#pragma GCC unroll 4
    for (int i = 0; i < kGroups; ++i) {
      a[i] = _mm256_set1_epi64x(counter_[0] + first + 4 * i) + _mm256_setr_epi64x(0, 2, 1, 3);
      c[i] = _mm256_set1_epi64x(counter_[1]);
      b[i] = _mm256_srli_epi64(a[i], 32), d[i] = _mm256_srli_epi64(c[i], 32);
    }
    uint32_t low = key_, high = key_ >> 32;
    for (int round = 0; round < 10; ++round, low += 0x9e3779b9, high += 0xbb67ae85) {
#pragma GCC unroll 4
      for (int i = 0; i < kGroups; ++i) {
        const __m256i of_a = _mm256_mul_epu32(a[i], _mm256_set1_epi64x(0xd2511f53));
        const __m256i of_c = _mm256_mul_epu32(c[i], _mm256_set1_epi64x(0xcd9e8d57));
        a[i] = _mm256_srli_epi64(of_c, 32) ^ b[i] ^ _mm256_set1_epi32(low);
        c[i] = _mm256_srli_epi64(of_a, 32) ^ d[i] ^ _mm256_set1_epi32(high);
        b[i] = of_c, d[i] = of_a;
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kGroups; ++i) {
      const __m256i front = _mm256_blend_epi32(a[i], _mm256_slli_epi64(b[i], 32), 0xaa);
      const __m256i back = _mm256_blend_epi32(c[i], _mm256_slli_epi64(d[i], 32), 0xaa);
      __m256i* to = reinterpret_cast<__m256i*>(words) + 2 * i;
      to[0] = _mm256_unpacklo_epi64(front, back), to[1] = _mm256_unpackhi_epi64(front, back);
    }
  }

  uint64_t key_;
  List<uint64_t> counter_;
  int threshold_;
  float scale_;
};

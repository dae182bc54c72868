// Walks the rows of zoo/layers/time_steps.py. Sequences do not depend on each other, so each
// thread takes some of them through every step, and no thread ever waits for another.
#pragma once

#include "op.h"
#include "product.h"

// One thread's rows of one time step.
struct Step {
  long sequence;  // the first of them
  long row, rows;
  long earlier_row;            // where the same sequences begin in the step before, or -1
  long later_row, later_rows;  // and those of them that go on, in the step after
};

class TimeSteps {
 public:
  TimeSteps(List<int> sizes, long rows) : sizes_(sizes), rows_(rows) {
    REQUIRE(sizes.size > 0);
    for (long t = 0; t < sizes.size; ++t) {
      REQUIRE(0 <= sizes[t] && (t == 0 || sizes[t] <= sizes[t - 1]));
      rows -= sizes[t];
    }
    REQUIRE(rows == 0);
  }

  long sequences() const { return sizes_[0]; }

  template <typename Cell>
  void scan(bool is_backwards, const Cell& cell) const {
    const long groups = std::min(Pool::shared().threads(), ceiling(sequences(), kTileRows));
    for_each(groups, [&](long group) {
      const long first = border(group, groups), last = border(group + 1, groups);
      const auto share = [&](long t) {
        return t < sizes_.size ? std::min<long>(sizes_[t], last) - first : 0;
      };
      for (long i = 0, passed = 0; i < sizes_.size; ++i) {
        const long t = is_backwards ? sizes_.size - 1 - i : i;
        const long row = first + (is_backwards ? rows_ - passed - sizes_[t] : passed);
        passed += sizes_[t];
        if (share(t) <= 0) continue;
        cell(Step{first, row, share(t), t ? row - sizes_[t - 1] : -1, row + sizes_[t],
                  std::max(0L, share(t + 1))});
      }
    });
  }

 private:
  // The first sequence of a group, such that the groups have about as many rows.
  long border(long group, long groups) const {
    if (group == groups) return sequences();
    long sequence = 0;
    for (long length = sizes_.size, rows = 0; rows * groups < rows_ * group; ++sequence) {
      while (sizes_[length - 1] <= sequence) --length;
      rows += length;
    }
    return sequence;
  }

  List<int> sizes_;
  long rows_;
};

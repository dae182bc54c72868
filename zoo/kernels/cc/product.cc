// left * right + bias, for two matrices or two stacks of them.
#include "product.h"
#include "op.h"

// `bias` may be empty. The switches transpose the left and the right, and allow bfloat16
// for two matrices. Stacks are the planes of Fourier transforms, which would magnify its errors.
DEFINE_OP(ZooProduct, {"left: float", "right: float", "bias: float", "switches: bool"},
          {"product: float"}) {
  const Matrix lefts = call.input(0), rights = call.input(1), bias = call.input(2);
  const List<bool> switches = call.list<bool>(3);
  REQUIRE(switches.size == 3);
  const bool *is_transposed = switches.data, is_coarse = switches[2];
  const bool is_stack = call.rank(1) == 3;
  const long count = is_stack ? call.dimension(1, 0) : 1;
  const long left_rows = call.dimension(0, is_stack), right_rows = call.dimension(1, is_stack);
  REQUIRE(lefts.rows == count * left_rows && rights.rows == count * right_rows);
  const auto left = [&](long index) {
    const Matrix stored = lefts.some_rows(index * left_rows, left_rows);
    return is_transposed[0] ? stored.transposed() : stored;
  };
  const auto right = [&](long index) {
    const Matrix stored = rights.some_rows(index * right_rows, right_rows);
    return is_transposed[1] ? stored.transposed() : stored;
  };
  const long rows = left(0).rows, columns = right(0).columns;
  REQUIRE(left(0).columns == right(0).rows && (!bias.size() || bias.size() == columns));
  const Matrix results =
      is_stack ? call.output(0, {count, rows, columns}) : call.output(0, {rows, columns});
  const Start start{bias.size() ? bias.data : nullptr};
  for_ranges(count, rows * columns, [&](long begin, long end) {
    for (long i = begin; i < end; ++i) {
      multiply(left(i), right(i), results.some_rows(i * rows, rows), start, is_coarse && !is_stack);
    }
  });
}

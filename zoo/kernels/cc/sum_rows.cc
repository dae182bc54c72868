// Sums of rows, as gradients need them.
#include "op.h"

// Of all rows, for a bias.
DEFINE_OP(ZooSumAllRows, {"rows: float"}, {"sum: float"}) {
  const Matrix rows = call.input(0);
  const long height = std::max(64L, ceiling(1 << 16, std::max(1L, rows.columns)));
  const Scratch parts(ceiling(rows.rows, height), rows.columns);
  for_each(parts.rows, [&](long part) {
    add_rows(rows.some_rows(part * height, std::min(height, rows.rows - part * height)),
             parts[part]);
  });
  add_rows(parts, call.output(0, {rows.columns}).data);
}

// Of the rows that share a place, as a sparse gradient's repeated rows do.
DEFINE_OP(ZooSumRows, {"rows: float", "places: int32", "count: int32"}, {"sums: float"}) {
  const Matrix rows = call.input(0);
  const List<int> places = call.list<int>(1);
  const int count = call.scalar<int>(2);
  REQUIRE(places.size == rows.rows && count >= 0);
  for (const int place : places) REQUIRE(0 <= place && place < count);
  const Matrix sums = call.output(0, {count, rows.columns});
  sums.clear();
  for (long i = 0; i < rows.rows; ++i) add_scaled(1.f, rows[i], rows.columns, sums[places[i]]);
}

// The loop of zoo/layers/lstm.py. The gates are input, forget, candidate, output.
#include "functions.h"
#include "time_steps.h"

DEFINE_OP(ZooLstm,
          {"projected: float", "kernel: float", "sizes: int32", "cell: float", "output: float",
           "is_coarse: bool"},
          {"outputs: float", "cells: float", "gates: float", "earlier_outputs: float"}) {
  const Matrix gates = call.output_over(2, 0), projected = call.input(0), kernel = call.input(1);
  const TimeSteps steps(call.list<int>(2), gates.rows);
  const Matrix first_cells = call.input(3), first_outputs = call.input(4);
  const long units = kernel.rows;
  REQUIRE(gates.columns == 4 * units && kernel.columns == 4 * units);
  REQUIRE(first_cells.rows == steps.sequences() && first_cells.columns == units);
  REQUIRE(same_shape(first_cells, first_outputs));
  const Matrix outputs = call.output(0, {gates.rows, units});
  const Matrix cells = call.output(1, {gates.rows, units});
  const Matrix earlier = call.output(3, {gates.rows, units});
  const Panels weights(kernel, call.scalar<bool>(5));

  steps.scan(false, [&](const Step& step) {
    const bool is_first = step.earlier_row < 0;
    const float* state = is_first ? first_outputs[step.sequence] : outputs[step.earlier_row];
    const float* before = is_first ? first_cells[step.sequence] : cells[step.earlier_row];
    copy(state, step.rows * units, earlier[step.row]);
    weights.multiply(earlier.some_rows(step.row, step.rows), gates.some_rows(step.row, step.rows),
                     own_values(projected).at(step.row, 0));
    for (long row = step.row; row < step.row + step.rows; ++row, before += units) {
      float *i = gates[row], *f = i + units, *g = f + units, *o = g + units;
      float *cell = cells[row], *output = outputs[row];
      functions::sigmoids(i, 2 * units), functions::tanhs(g, units), functions::sigmoids(o, units);
      VECTORISED
      for (long u = 0; u < units; ++u) {
        cell[u] = f[u] * before[u] + i[u] * g[u];
        output[u] = o[u] * functions::tanh(cell[u]);
      }
    }
  });
}

DEFINE_OP(ZooLstmGradient,
          {"upstream: float", "kernel: float", "sizes: int32", "cell: float", "cells: float",
           "gates: float", "is_coarse: bool"},
          {"d_gates: float"}) {
  const Matrix d_gates = call.output_over(0, 5), gates = call.input(5), cells = call.input(4);
  const Matrix upstream = call.input(0), kernel = call.input(1), first_cells = call.input(3);
  const TimeSteps steps(call.list<int>(2), gates.rows);
  const long units = kernel.rows;
  REQUIRE(gates.columns == 4 * units && kernel.columns == 4 * units);
  REQUIRE(cells.rows == gates.rows && cells.columns == units && same_shape(upstream, cells));
  REQUIRE(first_cells.rows == steps.sequences() && first_cells.columns == units);
  const Panels weights(kernel.transposed(), call.scalar<bool>(6));
  const Scratch d_outputs(steps.sequences(), units), d_cells(steps.sequences(), units);
  d_cells.clear();

  steps.scan(true, [&](const Step& step) {
    const float* before =
        step.earlier_row < 0 ? first_cells[step.sequence] : cells[step.earlier_row];
    const Matrix going_on = d_outputs.some_rows(step.sequence, step.later_rows);
    copy(upstream[step.row], step.rows * units, going_on.data);
    weights.multiply(d_gates.some_rows(step.later_row, step.later_rows), going_on,
                     own_values(going_on));
    for (long r = 0; r < step.rows; ++r, before += units) {
      const float *gate = gates[step.row + r], *cell = cells[step.row + r];
      const float* d_output = d_outputs[step.sequence + r];
      float *d_gate = d_gates[step.row + r], *d_later_cell = d_cells[step.sequence + r];
      VECTORISED
      for (long u = 0; u < units; ++u) {
        const float i = gate[u], f = gate[units + u], g = gate[2 * units + u],
                    o = gate[3 * units + u];
        const float squashed = functions::tanh(cell[u]);
        const float d_cell = d_output[u] * o * (1 - squashed * squashed) + d_later_cell[u];
        d_gate[u] = d_cell * g * i * (1 - i);
        d_gate[units + u] = d_cell * before[u] * f * (1 - f);
        d_gate[2 * units + u] = d_cell * i * (1 - g * g);
        d_gate[3 * units + u] = d_output[u] * squashed * o * (1 - o);
        d_later_cell[u] = d_cell * f;
      }
    }
  });
}

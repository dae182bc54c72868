// The loop of zoo/layers/gru.py. The gates are reset, update, candidate.
#include "functions.h"
#include "time_steps.h"

// `recalled` is the state's share of the candidate, before the reset gate.
DEFINE_OP(ZooGru,
          {"projected: float", "kernel: float", "bias: float", "sizes: int32", "is_coarse: bool"},
          {"outputs: float", "gates: float", "recalled: float", "earlier_outputs: float"}) {
  const Matrix gates = call.output_over(1, 0), projected = call.input(0);
  const Matrix kernel = call.input(1), bias = call.input(2);
  const TimeSteps steps(call.list<int>(3), gates.rows);
  const long units = kernel.rows;
  REQUIRE(gates.columns == 3 * units && kernel.columns == 3 * units && bias.size() == units);
  const Matrix outputs = call.output(0, {gates.rows, units});
  const Matrix recalled = call.output(2, {gates.rows, units});
  const Matrix earlier = call.output(3, {gates.rows, units});
  const Panels to_gates(kernel.some_columns(0, 2 * units), call.scalar<bool>(4));
  const Panels to_candidate(kernel.some_columns(2 * units, units), call.scalar<bool>(4));

  steps.scan(false, [&](const Step& step) {
    const bool is_first = step.earlier_row < 0;
    Matrix state = earlier.some_rows(step.row, step.rows);
    if (is_first) {
      state.clear();
      state.columns = 0;  // the products are then only their starts
    } else {
      copy(outputs[step.earlier_row], state.size(), state.data);
    }
    to_gates.multiply(state, gates.some_rows(step.row, step.rows).some_columns(0, 2 * units),
                      own_values(projected).at(step.row, 0));
    to_candidate.multiply(state, recalled.some_rows(step.row, step.rows), {bias.data});
    for (long row = step.row; row < step.row + step.rows; ++row) {
      float *reset = gates[row], *update = reset + units, *candidate = update + units;
      const float *of_input = projected[row] + 2 * units, *of_state = recalled[row];
      const float* before = earlier[row];
      float* output = outputs[row];
      functions::sigmoids(reset, 2 * units);
      VECTORISED
      for (long u = 0; u < units; ++u) {
        candidate[u] = functions::tanh(of_input[u] + reset[u] * of_state[u]);
        output[u] = candidate[u] + update[u] * (before[u] - candidate[u]);
      }
    }
  });
}

// The gradients of the input's and the state's products, which differ in their last third.
DEFINE_OP(ZooGruGradient,
          {"upstream: float", "kernel: float", "sizes: int32", "gates: float", "recalled: float",
           "earlier_outputs: float", "is_coarse: bool"},
          {"from_input: float", "from_state: float"}) {
  const Matrix from_input = call.output_over(0, 3), gates = call.input(3);
  const Matrix upstream = call.input(0), kernel = call.input(1);
  const Matrix recalled = call.input(4), earlier = call.input(5);
  const TimeSteps steps(call.list<int>(2), gates.rows);
  const long units = kernel.rows;
  REQUIRE(gates.columns == 3 * units && kernel.columns == 3 * units);
  REQUIRE(upstream.rows == gates.rows && upstream.columns == units);
  REQUIRE(same_shape(upstream, recalled) && same_shape(upstream, earlier));
  const Matrix from_state = call.output(1, {gates.rows, 3 * units});
  const Panels weights(kernel.transposed(), call.scalar<bool>(6));
  const Scratch d_states(steps.sequences(), units);
  d_states.clear();

  steps.scan(true, [&](const Step& step) {
    const Matrix going_on = d_states.some_rows(step.sequence, step.later_rows);
    weights.multiply(from_state.some_rows(step.later_row, step.later_rows), going_on,
                     own_values(going_on));
    for (long r = 0, row = step.row; r < step.rows; ++r, ++row) {
      const float *gate = gates[row], *d_y = upstream[row], *before = earlier[row];
      const float* of_state = recalled[row];
      float *d_state = d_states[step.sequence + r], *d_x = from_input[row], *d_h = from_state[row];
      VECTORISED
      for (long u = 0; u < units; ++u) {
        const float reset = gate[u], update = gate[units + u], candidate = gate[2 * units + u];
        const float d_output = d_y[u] + d_state[u];
        const float d_candidate = d_output * (1 - update) * (1 - candidate * candidate);
        d_x[u] = d_h[u] = d_candidate * of_state[u] * reset * (1 - reset);
        d_x[units + u] = d_h[units + u] =
            d_output * (before[u] - candidate) * update * (1 - update);
        d_x[2 * units + u] = d_candidate;
        d_h[2 * units + u] = d_candidate * reset;
        d_state[u] = d_output * update;
      }
    }
  });
}

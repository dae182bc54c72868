// The log-likelihood of zoo/layers/crf.py, a sentence at a time: sums of rescaled probabilities in
// float64, forwards for the value and backwards for its gradient.
#include "functions.h"
#include "op.h"

// With the floor of zoo/layers/crf.py, which float32 could not reach in one piece.
INLINED double weight_of(float score) {
  const double root = functions::exp(0.25f * (score < -200 ? -200 : score));
  return root * root * (root * root);
}

#define CHAIN_INPUTS "scores: float", "transitions: float", "states: int32", "length: int32"

// The CHAIN_INPUTS.
struct Chain {
  explicit Chain(Call& call)
      : scores(call.input(0)),
        transitions(call.input(1)),
        states(call.list<int>(2)),
        length(call.list<int>(3)),
        steps(call.dimension(0, 1)),
        size(scores.columns),
        moves(transitions.size()) {
    REQUIRE(transitions.rows == size && transitions.columns == size);
    REQUIRE(scores.rows == length.size * steps && states.size == scores.rows);
    for (long sentence = 0; sentence < length.size; ++sentence) {
      REQUIRE(0 <= length[sentence] && length[sentence] <= steps);
      for (long row = sentence * steps; row < sentence * steps + length[sentence]; ++row) {
        REQUIRE(0 <= states[row] && states[row] < size);
      }
    }
    double* weights = moves.values;
    VECTORISED
    for (long i = 0; i < size * size; ++i) weights[i] = weight_of(transitions.data[i]);
  }

  const double* moves_from(long state) const { return moves.values + state * size; }

  Matrix scores, transitions;
  List<int> states, length;
  long steps, size;
  Buffer<double> moves;
};

// `reached` is the share of all paths that end in each state at each step. `own` is what that step
// multiplied them by.
DEFINE_OP(ZooCrf, {CHAIN_INPUTS}, {"log_likelihood: float", "reached: double", "own: double"}) {
  const Chain chain(call);
  const long size = chain.size;
  float* results = call.output(0, {chain.length.size}).data;
  double* all_reached = reinterpret_cast<double*>(call.output(1, {chain.scores.rows, size}).data);
  double* all_own = reinterpret_cast<double*>(call.output(2, {chain.scores.rows, size}).data);
  for_each(chain.length.size, [&](long sentence) {
    double result = 0;
    for (long t = 0, row = sentence * chain.steps; t < chain.length[sentence]; ++t, ++row) {
      double *reached = all_reached + row * size, *own = all_own + row * size, total = 0;
      const float *scores = chain.scores[row], top = *std::max_element(scores, scores + size);
      std::fill_n(reached, size, t ? 0.0 : 1.0);
      for (long from = 0; t && from < size; ++from) {
        add_scaled(reached[from - size], chain.moves_from(from), size, reached);
      }
#pragma omp simd reduction(+ : total)
      for (long i = 0; i < size; ++i) total += reached[i] *= own[i] = weight_of(scores[i] - top);
      const double share = 1 / total;
      VECTORISED
      for (long i = 0; i < size; ++i) reached[i] *= share, own[i] *= share;
      result += double{scores[chain.states[row]]} - top - __builtin_log(total);
      if (t) result += chain.transitions[chain.states[row - 1]][chain.states[row]];
    }
    results[sentence] = result;
  });
}

DEFINE_OP(ZooCrfGradient, {CHAIN_INPUTS, "reached: double", "own: double", "upstream: float"},
          {"d_scores: float", "d_transitions: float"}) {
  constexpr long kParts = 8;
  const Chain chain(call);
  const List<double> all_reached = call.list<double>(4), all_own = call.list<double>(5);
  const List<float> upstream = call.list<float>(6);
  const long size = chain.size;
  REQUIRE(all_reached.size == chain.scores.size() && all_own.size == chain.scores.size());
  REQUIRE(upstream.size == chain.length.size);
  const Matrix d_scores = call.output(0, {upstream.size, chain.steps, size});
  const Matrix d_transitions = call.output(1, {size, size});
  // Each part has its sums of pairs, and two rows for the walk back.
  const long stride = (size + 2) * size;
  const Buffer<double> parts(kParts * stride);
  d_scores.clear();
  for_each(kParts, [&](long part) {
    double *pairs = parts.values + part * stride, *onward = pairs + size * size,
           *arriving = onward + size;
    std::fill_n(pairs, size * size, 0.0);
    for (long sentence = part; sentence < upstream.size; sentence += kParts) {
      std::fill_n(onward, size, double{upstream[sentence]});
      for (long t = chain.length[sentence] - 1, row = sentence * chain.steps + t; t >= 0;
           --t, --row) {
        const double *reached = all_reached.data + row * size, *own = all_own.data + row * size;
        float* slopes = d_scores[row];
        VECTORISED
        for (long i = 0; i < size; ++i)
          slopes[i] = -reached[i] * onward[i], arriving[i] = own[i] * onward[i];
        slopes[chain.states[row]] += upstream[sentence];
        for (long from = 0; t && from < size; ++from) {
          const double *moves = chain.moves_from(from), leaving = reached[from - size];
          double *sums = pairs + from * size, total = 0;
#pragma omp simd reduction(+ : total)
          for (long i = 0; i < size; ++i)
            total += moves[i] * arriving[i], sums[i] += leaving * moves[i] * arriving[i];
          onward[from] = total;
        }
        if (t) pairs[chain.states[row - 1] * size + chain.states[row]] -= upstream[sentence];
      }
    }
  });
  for (long i = 0; i < size * size; ++i) {
    double total = 0;
    for (long part = 0; part < kParts; ++part) total -= parts.values[part * stride + i];
    d_transitions.data[i] = total;
  }
}

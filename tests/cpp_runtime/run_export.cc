// Loads an export as TF Serving does, and calls it: run_export EXPORT [SIGNATURE FOLDER]...
// A folder has a TensorProto in NAME.in for each input, and gets NAME.out for each output.

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/core/platform/env.h"

namespace tf = tensorflow;

absl::Status Call(const tf::SavedModelBundle& model, const std::string& name,
                  const std::string& folder) {
  const tf::SignatureDef& signature = model.GetSignatures().at(name);
  std::vector<std::pair<std::string, tf::Tensor>> feeds;
  for (const auto& [input, info] : signature.inputs()) {
    tf::TensorProto proto;
    TF_RETURN_IF_ERROR(
        tf::ReadBinaryProto(tf::Env::Default(), folder + "/" + input + ".in", &proto));
    if (!feeds.emplace_back(info.name(), tf::Tensor()).second.FromProto(proto)) {
      return absl::InvalidArgumentError(input + " is no tensor");
    }
  }
  std::vector<std::string> fetches, paths;
  for (const auto& [output, info] : signature.outputs()) {
    fetches.push_back(info.name());
    paths.push_back(folder + "/" + output + ".out");
  }
  std::vector<tf::Tensor> outputs;
  TF_RETURN_IF_ERROR(model.GetSession()->Run(feeds, fetches, {}, &outputs));
  for (size_t n = 0; n < outputs.size(); ++n) {
    tf::TensorProto proto;
    outputs[n].AsProtoField(&proto);
    TF_RETURN_IF_ERROR(tf::WriteBinaryProto(tf::Env::Default(), paths[n], proto));
  }
  return absl::OkStatus();
}

int main(int count, char** words) {
  tf::SavedModelBundle model;
  absl::Status status = tf::LoadSavedModel({}, {}, words[1], {"serve"}, &model);
  for (int n = 2; status.ok() && n + 1 < count; n += 2) {
    status = Call(model, words[n], words[n + 1]);
  }
  if (!status.ok()) std::cerr << status << "\n";
  return !status.ok();
}

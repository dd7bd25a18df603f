#include "plugin.h"

#include <atomic>
#include <cstdio>
#include <cstring>

namespace cluie {
namespace {

std::atomic<trt::ILoggerFinder*> logger_finder{nullptr};

template <class Lengths>
std::string shape_text(const Lengths& lengths, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += (i ? ", " : "") + (lengths[i] < 0 ? "any" : std::to_string(lengths[i]));
  return "(" + text + ")";
}

trt::DataType type_of(Kind kind, trt::DataType features) {
  return kind == Kind::kFeatures ? features : kind == Kind::kFloat ? trt::DataType::kFLOAT : trt::DataType::kINT32;
}

// The ONNX parser hands over int32 or int64, whichever the field was declared as.
int64_t integer_of(const trt::PluginField& field) {
  const bool narrow = field.type == trt::PluginFieldType::kINT32;
  if (!field.data || field.length != 1 || !(narrow || field.type == trt::PluginFieldType::kINT64)) {
    throw std::invalid_argument(std::string("attribute ") + field.name + " is not one integer");
  }
  int32_t short_value;
  int64_t value;
  narrow ? std::memcpy(&short_value, field.data, sizeof short_value) : std::memcpy(&value, field.data, sizeof value);
  return narrow ? short_value : value;
}

}  // namespace

void set_logger_finder(trt::ILoggerFinder* finder) noexcept { logger_finder = finder; }

void log_error(const char* plugin, const char* message) noexcept {
  char line[512];
  std::snprintf(line, sizeof line, "%s: %s", plugin, message);
  trt::ILoggerFinder* finder = logger_finder;
  if (trt::ILogger* logger = finder ? finder->findLogger() : nullptr) {
    logger->log(trt::ILogger::Severity::kERROR, line);
  } else {
    std::fprintf(stderr, "%s\n", line);
  }
}

void expect_shape(const char* what, const trt::Dims& dims, const std::vector<int64_t>& expected) {
  bool fits = dims.nbDims == int(expected.size());
  for (int i = 0; fits && i < dims.nbDims; ++i) {
    fits = dims.d[i] != 0 && dims.d[i] <= kMaxTokens && (dims.d[i] < 0 || expected[i] < 0 || dims.d[i] == expected[i]);
  }
  if (!fits) {
    throw std::invalid_argument(std::string(what) + " has shape " + shape_text(dims.d, dims.nbDims) + "; expected " +
                                shape_text(expected, expected.size()));
  }
}

template <class Body>
int32_t Plugin::guarded(Body body) const noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    log_error(signature_.name, error.what());
    return -1;
  }
}

void Plugin::expect_counts(int32_t inputs, int32_t outputs) const {
  if (inputs != int(signature_.inputs.size()) || outputs != 1) {
    throw std::invalid_argument("has " + std::to_string(inputs) + " inputs and " + std::to_string(outputs) +
                                " outputs; expected " + std::to_string(signature_.inputs.size()) + " and 1");
  }
}

void Plugin::read_fields(const trt::PluginFieldCollection* fields) {
  for (int i = 0; fields && fields->fields && i < fields->nbFields; ++i) {
    const trt::PluginField& field = fields->fields[i];
    for (Attribute& attribute : signature_.attributes) {
      if (!field.name || std::strcmp(field.name, attribute.name)) continue;
      attribute.value = integer_of(field);
      if (attribute.value < attribute.lowest || attribute.value > attribute.highest) {
        throw std::invalid_argument(std::string("attribute ") + attribute.name + " is " + std::to_string(attribute.value) +
                                    "; expected " + std::to_string(attribute.lowest) + " to " + std::to_string(attribute.highest));
      }
    }
  }
}

trt::IPluginCapability* Plugin::getCapabilityInterface(trt::PluginCapabilityType type) noexcept {
  if (type == trt::PluginCapabilityType::kBUILD) return static_cast<trt::IPluginV3OneBuild*>(this);
  if (type == trt::PluginCapabilityType::kRUNTIME) return static_cast<trt::IPluginV3OneRuntime*>(this);
  return static_cast<trt::IPluginV3OneCore*>(this);
}

trt::IPluginV3* Plugin::clone() noexcept {
  std::unique_ptr<Plugin> copy;
  const int32_t failed = guarded([&] {
    copy = fresh();
    copy->signature_ = signature_;
  });
  return failed ? nullptr : copy.release();
}

int32_t Plugin::getOutputDataTypes(trt::DataType* outputs, int32_t output_count, const trt::DataType* inputs,
                                   int32_t input_count) const noexcept {
  return guarded([&] {
    expect_counts(input_count, output_count);
    outputs[0] = type_of(signature_.output, inputs[0]);
  });
}

int32_t Plugin::getOutputShapes(const trt::DimsExprs* inputs, int32_t input_count, const trt::DimsExprs*, int32_t,
                                trt::DimsExprs* outputs, int32_t output_count, trt::IExprBuilder& builder) noexcept {
  return guarded([&] {
    expect_counts(input_count, output_count);
    outputs[0] = output_shape(inputs, builder);
  });
}

bool Plugin::supportsFormatCombination(int32_t position, const trt::DynamicPluginTensorDesc* tensors,
                                       int32_t input_count, int32_t output_count) noexcept {
  if (input_count != int(signature_.inputs.size()) || output_count != 1 || position < 0 || position > input_count) return false;
  const trt::DataType features = tensors[0].desc.type;
  const Kind kind = position < input_count ? signature_.inputs[position] : signature_.output;
  return (features == trt::DataType::kFLOAT || features == trt::DataType::kHALF) &&
         tensors[position].desc.format == trt::TensorFormat::kLINEAR && tensors[position].desc.type == type_of(kind, features);
}

int32_t Plugin::configurePlugin(const trt::DynamicPluginTensorDesc* inputs, int32_t input_count,
                                const trt::DynamicPluginTensorDesc*, int32_t output_count) noexcept {
  return guarded([&] {
    expect_counts(input_count, output_count);
    Shapes shapes;
    for (int i = 0; i < input_count; ++i) shapes.push_back(inputs[i].desc.dims);
    check(shapes);
  });
}

size_t Plugin::getWorkspaceSize(const trt::DynamicPluginTensorDesc* inputs, int32_t input_count,
                                const trt::DynamicPluginTensorDesc*, int32_t) const noexcept {
  if (input_count < 1) return 0;
  trt::Dims largest = inputs[0].desc.dims;
  for (int i = 0; i < largest.nbDims; ++i) {
    if (largest.d[i] < 0) largest.d[i] = inputs[0].max.d[i];
  }
  return workspace(largest);
}

int32_t Plugin::onShapeChange(const trt::PluginTensorDesc* inputs, int32_t input_count, const trt::PluginTensorDesc*,
                              int32_t output_count) noexcept {
  return guarded([&] {
    expect_counts(input_count, output_count);
    Shapes shapes;
    for (int i = 0; i < input_count; ++i) shapes.push_back(inputs[i].dims);
    check(shapes);
  });
}

int32_t Plugin::enqueue(const trt::PluginTensorDesc* descriptions, const trt::PluginTensorDesc*,
                        const void* const* inputs, void* const* outputs, void* workspace, cudaStream_t stream) noexcept {
  const int error = run(descriptions, descriptions[0].type == trt::DataType::kHALF, inputs, outputs[0], workspace, stream);
  if (error) log_error(signature_.name, cluie_cuda_error_text(error));
  return error;
}

const trt::PluginFieldCollection* Plugin::getFieldsToSerialize() noexcept {
  const int32_t failed = guarded([&] {
    fields_.clear();
    for (const Attribute& attribute : signature_.attributes) {
      fields_.emplace_back(attribute.name, &attribute.value, trt::PluginFieldType::kINT64, 1);
    }
    collection_ = {int32_t(fields_.size()), fields_.data()};
  });
  return failed ? nullptr : &collection_;
}

}  // namespace cluie

#include "explain/python/versions.h"

#include <ctype.h>

#include "base/text.h"
#include "explain/python/lookup.h"

static const struct {
    const char *name, *module, *variable;
} packages[] = {
    {"Python", "sys", "version"},
    {"PyTorch", "torch.version", "__version__"},
    {"CUDA", "torch.version", "cuda"},
    {"JAX", "jax", "__version__"},
    {"TensorFlow", "tensorflow", "__version__"},
    {"MindSpore", "mindspore", "__version__"},
    {"Paddle", "paddle", "__version__"},
    {"OneFlow", "oneflow", "__version__"},
    {"Lightning", "lightning", "__version__"},
    {"PyTorch Lightning", "pytorch_lightning", "__version__"},
    {"Transformers", "transformers", "__version__"},
    {"DeepSpeed", "deepspeed", "__version__"},
    {"NumPy", "numpy", "__version__"},
};

void python_read_versions(struct python *python, struct versions *versions)
{
    python_forget(python);
    for (size_t i = 0; i < ARRAY_SIZE(packages); i++) {
        struct version version;
        char text[PYTHON_PATH_BYTES];
        size_t length = 0;

        if (!python_string(python, python_global(python, packages[i].module, packages[i].variable),
                           text, sizeof(text)) ||
            !text_is_digit(*text))
            continue;
        while (isalnum((unsigned char)text[length]) ||
               (text[length] && strchr(".+-", text[length])))
            length++;
        text_copy(version.name, sizeof(version.name), packages[i].name);
        text_copy(version.number, MIN(length + 1, sizeof(version.number)), text);
        ARRAY_ADD(versions, ARRAY_SIZE(packages), version);
    }
}

package onnx

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/trace"
)

// Nothing in a node is passed over. Its methods note what the operator asks for, and whatever is
// left afterwards refuses the model, unless the tables here say that it cannot change the result.

// A reading is what an operator has asked its node for.
type reading struct {
	attributes []string
	inputs     []bool
}

// newestOpsets holds the last version of each domain whose meaning the operators follow.
var newestOpsets = map[string]int{"": 28, "ai.onnx.ml": 5, "com.microsoft": 1}

// hints are the attributes that exporters leave on any node, for a trainer or for another runtime.
// So is every name that starts with an underscore.
var hints = strings.Fields(`consumed_inputs is_test doc_string engine use_cudnn cudnn_exhaustive_search exhaustive_search
	ws_nbytes_limit shared_buffer stash_type`)

// inertAttributes holds, by operator, the attributes that say again what the operands say, that allow
// a lower precision, or that belong to a feature which is off whenever they are not read.
var inertAttributes = byOperator(map[string]string{
	"Add Sub Mul Div Pow And Or Xor Equal Less Greater": "broadcast axis",
	"Gemm":                    "broadcast",
	"BatchNormalization":      "momentum",
	"Dropout":                 "ratio seed",
	"Cast CastLike":           "saturate round_mode",
	"QuantizeLinear":          "saturate output_dtype axis block_size",
	"DequantizeLinear":        "axis block_size",
	"TopK":                    "sorted",
	"SequenceEmpty":           "dtype",
	"SplitToSequence":         "keepdims",
	"Resize":                  "keep_aspect_ratio_policy",
	"Attention":               "q_num_heads kv_num_heads softmax_precision qk_matmul_output_mode rotary_embedding_dim",
	"LinearAttention":         "chunk_size",
	"RotaryEmbedding":         "num_heads",
	"MultiHeadAttention":      "num_heads",
	"GroupQueryAttention":     "rotary_interleaved qk_output kv_cache_bit_width",
	"EmbedLayerNormalization": "mask_index_type",
	"MatMulNBits":             "accuracy_level",
	"FusedGemm":               "activation_gamma",
	"TfIdfVectorizer":         "max_skip_count",
	"Conv ConvInteger QLinearConv FusedConv ConvTranspose DeformConv": "kernel_shape",
	"RNN GRU LSTM DynamicQuantizeLSTM":                                "hidden_size output_sequence",
})

func byOperator(rows map[string]string) map[string][]string {
	table := map[string][]string{}
	for operators, names := range rows {
		for op := range strings.FieldsSeq(operators) {
			table[op] = strings.Fields(names)
		}
	}
	return table
}

// ignore marks inputs as having no bearing on the result.
func (n *node) ignore(inputs ...int) {
	for _, i := range inputs {
		n.optional(i)
	}
}

// reject refuses the model, even if the node is in a branch that may never run.
func (n *node) reject(fix, format string, args ...any) {
	trace.FailForGood(&diag.ModelError{Node: describe(n.Node), Problem: fmt.Sprintf(format, args...), Fix: fix})
}

func (n *node) checkOpset() {
	if newest, known := newestOpsets[n.Domain]; known && n.opset > newest {
		n.reject(fmt.Sprintf("export the model for opset %d or an earlier one, or upgrade Trident", newest),
			"the model has opset %d, but Trident knows the meaning of its operators only up to opset %d", n.opset, newest)
	}
}

func (n *node) checkAllRead() {
	const fix = "export the model without it, or with the node written in simpler operators"
	for _, a := range n.Attributes {
		given := n.scope.substitute(a)
		switch {
		case given == nil || slices.Contains(n.read.attributes, a.Name):
		case strings.HasPrefix(a.Name, "_") || slices.Contains(hints, a.Name) || slices.Contains(inertAttributes[n.Op], a.Name):
		case (a.Name == "order" || a.Name == "data_format") && firstOr(given.Strings, "") == "NCHW":
		default:
			n.reject(fix, "the attribute %q is not supported, and may change the result", a.Name)
		}
	}
	for i, x := range n.inputs {
		// Exporters write an empty tensor for an input that they leave out.
		if !n.read.inputs[i] && !x.IsZero() && x.Len() != dimZero {
			n.reject(fix, "input %d, %q, is not supported, and may change the result", i, n.Inputs[i])
		}
	}
}

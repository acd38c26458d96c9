# Failures whose cause is known. docs/testing.md describes the keys.
format: 1
failures:
  - test: test_torch.TestTorch::test_bf16_supported_on_cpu
    torch: "==2.6.*"
    error: True is not false
    reason: Upstream's torch.cuda.is_bf16_supported() says yes on any ROCm build, even without a GPU.
  - test: test_nn.TestNN::test_batchnorm_nhwc_cpu
    torch: "==2.6.*"
    error: e-05 at index
    reason: >-
      Rounding: two float32 sums of 800 terms in different orders must agree to 1e-5, and differ by about 2e-5.
      Of 300 seeds, 57 miss that tolerance with the optimised wheel, and 54 with stock torch 2.13.0.
  - reason: rocjitsu 0.2.0 lacks this instruction; suites/instructions/sine.hip shows it.
    torch: "==2.6.*"
    devices: [emulated-mi300x]
    error: "Unimplemented instruction: v_trig_preop_f64"
    test:
      - instructions.Instructions::test_sine
      - test_reductions.TestReductionsCUDA::test_nan_policy_propagate_masked_logsumexp_cuda_complex128
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_std_cuda_complex128
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_std_cuda_complex128
  - reason: rocjitsu 0.2.0 stalls, and the program's alarm ends it.
    torch: "==2.6.*"
    devices: [emulated-mi300x]
    error: -14 != 0
    test: [instructions.Instructions::test_pooled_memory, instructions.Instructions::test_waiting_stream]
  - reason: >-
      rocjitsu 0.2.0 computes sixteen kinds of instruction wrongly; the programs in suites/instructions show each.
      These tests pass on a copy of the emulator in which those are corrected.
    torch: "==2.6.*"
    devices: [emulated-mi300x]
    error: AssertionError
    test:
      - instructions.Instructions::test_bit_count
      - instructions.Instructions::test_buffer_range
      - instructions.Instructions::test_clamped_subtraction
      - instructions.Instructions::test_double_literal
      - instructions.Instructions::test_first_bit
      - instructions.Instructions::test_half_constant
      - instructions.Instructions::test_mixed_addresses
      - instructions.Instructions::test_mixed_fma
      - instructions.Instructions::test_negated_conversion
      - instructions.Instructions::test_packed_atomic
      - instructions.Instructions::test_packed_move
      - instructions.Instructions::test_packed_scalars
      - instructions.Instructions::test_shared_atomic
      - instructions.Instructions::test_shared_swap
      - instructions.Instructions::test_upper_half
      - instructions.Instructions::test_vcc_address
      - distributed.test_c10d_nccl.CommTest::test_all_reduce_coalesced_nccl
      - training.SmallModel::test_with_embedding_and_gelu
      - test_indexing.TestIndexingCUDA::test_index_put_accumulate_expanded_values_cuda
      - test_indexing.TestIndexingCUDA::test_index_put_accumulate_non_contiguous_cuda
      - test_sort_and_select.TestSortAndSelectCUDA::test_sort_overflow_cuda_int16
      - test_sort_and_select.TestSortAndSelectCUDA::test_sort_overflow_cuda_int32
      - test_sort_and_select.TestSortAndSelectCUDA::test_sort_overflow_cuda_int64
      - test_sort_and_select.TestSortAndSelectCUDA::test_sort_overflow_cuda_int8
      - test_sort_and_select.TestSortAndSelectCUDA::test_sort_overflow_cuda_uint8
      - test_sort_and_select.TestSortAndSelectCUDA::test_sort_restride_cuda_float32
      - test_sort_and_select.TestSortAndSelectCUDA::test_topk_1d_output_discontiguous_cuda_float32
      - test_sort_and_select.TestSortAndSelectCUDA::test_topk_nonfinite_cuda_bfloat16
      - test_sort_and_select.TestSortAndSelectCUDA::test_topk_nonfinite_cuda_float16
      - test_sort_and_select.TestSortAndSelectCUDA::test_topk_nonfinite_cuda_float32
      - test_sort_and_select.TestSortAndSelectCUDA::test_topk_nonfinite_cuda_float64
      - test_sort_and_select.TestSortAndSelectCUDA::test_unique_consecutive_cuda_float32
      - test_sort_and_select.TestSortAndSelectCUDA::test_unique_consecutive_cuda_int32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values__refs_mean_cuda_complex64
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values__refs_mean_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values__refs_mean_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values__refs_std_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values__refs_sum_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values__refs_var_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values__refs_var_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_mean_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_mean_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_std_cuda_complex64
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_std_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_std_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_sum_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_sum_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_var_cuda_complex64
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_var_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_masked_var_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_mean_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_mean_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_nanmean_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_nansum_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_nansum_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_std_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_duplicate_values_sum_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_extremal_values__refs_mean_cuda_complex64
      - test_reductions.TestReductionsCUDA::test_ref_extremal_values_masked_std_cuda_complex64
      - test_reductions.TestReductionsCUDA::test_ref_extremal_values_masked_var_cuda_complex64
      - test_reductions.TestReductionsCUDA::test_ref_small_input__refs_mean_cuda_complex64
      - test_reductions.TestReductionsCUDA::test_ref_small_input__refs_mean_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_small_input__refs_mean_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input__refs_std_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input__refs_sum_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_mean_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_mean_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_mean_cuda_int32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_prod_cuda_complex64
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_std_cuda_complex64
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_std_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_std_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_std_cuda_int16
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_std_cuda_int32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_std_cuda_int64
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_std_cuda_int8
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_sum_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_sum_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_var_cuda_complex64
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_var_cuda_float16
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_var_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_var_cuda_int16
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_var_cuda_int32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_var_cuda_int64
      - test_reductions.TestReductionsCUDA::test_ref_small_input_masked_var_cuda_int8
      - test_reductions.TestReductionsCUDA::test_ref_small_input_mean_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_nanmean_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_nansum_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_std_cuda_float32
      - test_reductions.TestReductionsCUDA::test_ref_small_input_sum_cuda_float32
      - test_nn.TestNNDeviceTypeCUDA::test_gumbel_softmax_cuda_float64
      - test_nn.TestNNDeviceTypeCUDA::test_softmax_cuda_float16
  - reason: rocjitsu 0.2.0 gets these wrong on its gfx1100.
    torch: "==2.6.*"
    devices: [emulated-radeon]
    error: AssertionError
    test:
      - instructions.Rdna3::test_high_registers
      - instructions.Rdna3::test_leading_signs
      - instructions.Rdna3::test_thread_index
      - instructions.Rdna3::test_upper_vcc

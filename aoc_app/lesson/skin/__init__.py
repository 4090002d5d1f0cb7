"""The chapters that run `region-caps` on skin photographs: octave convolutions, CBAM, a lesion."""

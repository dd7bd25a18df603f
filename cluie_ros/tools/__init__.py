"""What works on the product and not in it: benchmarks, the demo, the doctor, reports and engines."""

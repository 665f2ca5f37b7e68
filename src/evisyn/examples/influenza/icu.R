# SYNTHETIC admissions to intensive care, under 15 and 15+.
# The second was simulated with three times the mean that the model gives it.
y_icu <- c(12, 3259)

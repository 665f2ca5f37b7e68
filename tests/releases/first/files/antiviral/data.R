# Invented for this example.
r_placebo <- c(12, 9, 21, 6)
n_placebo <- c(120, 85, 240, 60)
r_drug <- c(8, 5, 14, 5)
n_drug <- c(118, 88, 236, 62)
r_cohort <- 31
n_cohort <- 340
r_swab <- 18
n_swab <- 60
true_positive <- 34
n_with <- 45
true_negative <- 96
n_without <- 101
cost_drug <- 60
cost_test <- 18

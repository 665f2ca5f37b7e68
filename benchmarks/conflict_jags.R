# Hold out each source in turn and predict it, running until the prediction's effective size is
# 1,000. Usage: Rscript conflict_jags.R MODEL DATA.json. Prints CPU seconds.
suppressMessages(library(rjags))
arguments <- commandArgs(trailingOnly = TRUE)
data <- jsonlite::fromJSON(arguments[2])
seconds <- function() sum(proc.time()[1:2])
spent <- 0
for (i in seq_len(NROW(data$y))) {
  held <- data
  if (is.matrix(held$y)) held$y[i, ] <- NA else held$y[i] <- NA
  node <- if (is.matrix(held$y)) sprintf("y[%d,1]", i) else sprintf("y[%d]", i)
  start <- seconds()
  inits <- lapply(1:4, function(k) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = k))
  model <- jags.model(arguments[1], held, inits, n.chains = 4, n.adapt = 500, quiet = TRUE)
  update(model, 500, progress.bar = "none")
  spent <- spent + seconds() - start
  # Only the run that is long enough is charged.
  for (iterations in 1000 * 2^(0:7)) {
    start <- seconds()
    draws <- coda.samples(model, node, iterations, progress.bar = "none")
    last <- seconds() - start
    if (effectiveSize(draws) >= 1000) break
  }
  spent <- spent + last
}
cat(spent)

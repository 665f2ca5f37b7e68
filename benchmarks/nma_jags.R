# The usual arm-based network model in JAGS, as the peer of benchmarks/nma.py.
# Usage: Rscript nma_jags.R TABLE fixed|random base|glm fit ITERATIONS
#        Rscript nma_jags.R TABLE fixed|random base|glm splits PAIRS.csv
suppressMessages(library(rjags))
arguments <- commandArgs(TRUE)
arms <- read.csv(arguments[1], colClasses = c(study = "character", treatment = "character"))
random <- arguments[2] == "random"
if (arguments[3] == "glm") load.module("glm", quiet = TRUE)

text <- paste(
  "model {
  for (i in 1:ns) {
    mu[i] ~ dnorm(0, 1e-4)
    delta[i, 1] <- 0
    for (k in 1:na[i]) {
      r[i, k] ~ dbin(p[i, k], n[i, k])
      logit(p[i, k]) <- mu[i] + delta[i, k]
    }",
  if (random) "w[i, 1] <- 0
    for (k in 2:na[i]) {
      delta[i, k] ~ dnorm(d[t[i, k]] - d[t[i, 1]] + sum(w[i, 1:(k - 1)]) / (k - 1),
                          2 * (k - 1) / k / tau^2)
      w[i, k] <- delta[i, k] - d[t[i, k]] + d[t[i, 1]]
    }" else "for (k in 2:na[i]) { delta[i, k] <- d[t[i, k]] - d[t[i, 1]] }",
  "}
  d[1] <- 0
  for (j in 2:nt) { d[j] ~ dnorm(0, 0.01) }",
  if (random) "tau ~ dnorm(0, 0.04) T(0, )",
  "}", sep = "\n")

treatments <- names(sort(-table(arms$treatment)))
arms$t <- match(arms$treatment, treatments)

# One chain and a short warm-up, which favours JAGS.
start <- function(arms) {
  i <- match(arms$study, unique(arms$study))
  k <- ave(i, i, FUN = seq_along)
  wide <- function(x) replace(matrix(NA, max(i), max(k)), cbind(i, k), x)
  data <- list(ns = max(i), na = tabulate(i), nt = max(arms$t),
               t = wide(arms$t), r = wide(arms$events), n = wide(arms$n))
  inits <- list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 1)
  if (random) inits$tau <- 0.5
  model <- jags.model(textConnection(text), data, inits, n.adapt = 0, quiet = TRUE)
  update(model, 500, progress.bar = "none")
  adapt(model, 0, end.adaptation = TRUE)
  model
}
draw <- function(model, nodes, count) {
  as.matrix(coda.samples(model, nodes, count, progress.bar = "none"))
}
cpu <- function() sum(proc.time()[1:2])

if (arguments[4] == "fit") {
  model <- start(arms)
  warm <- cpu()
  draws <- draw(model, c("d", if (random) "tau"), as.integer(arguments[5]))[, -1]
  shown <- summary(mcmc(draws))
  cat(cpu() - warm, min(effectiveSize(draws)), "\n")
} else {
  pairs <- read.csv(arguments[5], colClasses = "character")
  for (row in seq_len(nrow(pairs))) {
    pair <- match(c(pairs$versus[row], pairs$treatment[row]), treatments)
    direct <- arms$t %in% pair & ave(arms$t %in% pair, arms$study, FUN = sum) == 2
    parted <- arms
    parted$study[direct] <- paste("direct", arms$study[direct])
    parted$t[direct] <- ifelse(arms$t[direct] == pair[2], length(treatments) + 1, 1)
    parted <- parted[ave(parted$t, parted$study, FUN = length) > 1, ]
    before <- cpu()
    model <- start(parted)
    warm <- cpu()
    d <- draw(model, "d", 4000)
    sampling <- cpu() - warm
    gap <- d[, ncol(d)] - d[, pair[2]] + d[, pair[1]]
    # The warm-up, and as much sampling as an effective size of exactly 1,000 would take.
    cat(warm - before + sampling * 1000 / effectiveSize(gap), mean(gap), "\n")
  }
}

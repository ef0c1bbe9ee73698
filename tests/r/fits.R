# Fit the bundled data and a simulated trial with R's ordinal, for tests/inference/test_against_r.py.
# From the root of the checkout: Rscript tests/r/fits.R. It writes simulated.csv and fits.csv beside itself.
library(ordinal)

bundled <- function(name, ...) {
  data <- read.csv(file.path("bayes_ordinal", "datasets", paste0(name, ".csv")))
  orders <- list(...)
  for (column in names(orders)) data[[column]] <- factor(data[[column]], orders[[column]])
  data[[1]] <- factor(data[[1]])
  data
}
pain <- bundled("pain", pain = c("none", "mild", "moderate", "severe"), treatment = c("control", "treatment"),
                visit = c("baseline", "week 2", "week 4"))
respiratory <- bundled("respiratory", status = c("poor", "good", "excellent"), treatment = c("placebo", "active"),
                       visit = 1:4)
inhaler <- bundled("inhaler", rating = 1:4)
wine <- bundled("wine", rating = 1:5, temp = c("cold", "warm"), contact = c("no", "yes"), judge = 1:9)

# 96 patients at 8 visits, in 12 sites, with 10 raters who cross both. Each has slopes on time and on task.
# The task also changes the scale.
set.seed(1)
trial <- data.frame(patient = rep(1:96, each = 8), time = seq(-1.75, 1.75, 0.5), task = c(-1, 1))
trial <- transform(trial, arm = patient %% 2, site = (patient + 7) %/% 8, rater = sample(10, 768, replace = TRUE))
latent <- with(trial, 0.8 * arm + rnorm(96, 0, 1.1)[patient] + rnorm(96, -0.4, 0.7)[patient] * time +
  rnorm(96, 0.3, 0.7)[patient] * task + rnorm(12, 0, 0.8)[site] + rnorm(10, 0, 0.6)[rater] +
  rlogis(768) * exp(0.25 * task))
trial$y <- findInterval(latent, c(-1.3, 0.3, 1.8)) + 1
write.csv(trial, "tests/r/simulated.csv", row.names = FALSE, quote = FALSE)
for (column in c("y", "patient", "site", "rater")) trial[[column]] <- factor(trial[[column]])

rows <- function(fit, estimate, std_error) {
  data.frame(parameter = c(names(estimate), "loglik"), estimate = signif(c(estimate, logLik(fit)), 9),
             std_error = signif(std_error[seq_len(length(estimate) + 1)], 6))
}

fixed <- function(formula, data, link) {
  fit <- clm(formula, data = data, link = link)
  rows(fit, coef(fit), sqrt(diag(vcov(fit))))
}

mixed <- function(formula, data, link = "logit", nodes = 1) {
  fit <- clmm(formula, data = data, link = link, nAGQ = nodes)
  estimate <- coef(fit)
  std_error <- sqrt(diag(vcov(fit)))[names(estimate)]
  for (group in names(VarCorr(fit))) {
    covariance <- VarCorr(fit)[[group]]
    effects <- gsub("[()]", "", rownames(covariance))
    estimate[sprintf("sd(%s | %s)", effects, group)] <- sqrt(diag(covariance))
    pairs <- which(upper.tri(covariance), arr.ind = TRUE)
    labels <- sprintf("cor(%s, %s | %s)", effects[pairs[, 1]], effects[pairs[, 2]], group)
    estimate[labels] <- cov2cor(covariance)[pairs]
  }
  rows(fit, estimate, std_error)
}

# Only the older clmm2 has nominal and scale effects beside a group effect.
older <- function(fit) {
  count <- length(coef(fit)) - 1
  estimate <- c(coef(fit)[1:count], "sd(Intercept | patient)" = unname(fit$stDev))
  rows(fit, estimate, sqrt(diag(vcov(fit)))[1:count])
}
tight <- clmm2.control(grtol = 1e-4)

# With a slope clmm has only the Laplace approximation, which understates the slope's sd here by nearly half a
# standard error. So go on from its fit to the maximum of the likelihood itself, summed over a fine grid of effects.
by_quadrature <- function(start) {
  grid <- expand.grid(a = seq(-6, 6, 0.4), b = seq(-6, 6, 0.4))
  mass <- proportions(dnorm(grid$a) * dnorm(grid$b))
  key <- paste(trial$arm, trial$time, trial$y)
  kinds <- trial[!duplicated(key), ]
  counts <- unclass(table(trial$patient, factor(key, unique(key))))
  loglik <- function(p) {
    slope <- p[7] * (p[8] * grid$a + sqrt(1 - p[8]^2) * grid$b)
    eta <- outer(p[4] * kinds$arm + p[5] * kinds$time, p[6] * grid$a, "+") + outer(kinds$time, slope)
    edges <- c(-Inf, p[1:3], Inf)
    y <- as.integer(kinds$y)
    sum(log(exp(counts %*% log(plogis(edges[y + 1] - eta) - plogis(edges[y] - eta))) %*% mass))
  }
  fit <- optim(start$estimate[1:8], loglik, method = "BFGS", hessian = TRUE,
               control = list(fnscale = -1, parscale = rep(0.1, 8), reltol = 1e-13))
  stopifnot(fit$convergence == 0)
  transform(start, estimate = signif(c(fit$par, fit$value), 9),
            std_error = signif(c(sqrt(diag(solve(-fit$hessian))), NA), 6))
}

# Some versions of clmm swap cloglog and loglog. clm follows the definitions, so ask clmm for the one that clm
# agrees with when the groups are all alike.
clmm_name <- function(link) {
  alike <- transform(wine[rep(1:72, 3), ], copy = factor(rep(1:3, each = 72)))
  gap <- logLik(suppressWarnings(clmm(rating ~ temp + (1 | copy), data = alike, link = link))) -
    logLik(clm(rating ~ temp, data = alike, link = link))
  if (abs(gap) < 0.001) link else setdiff(c("cloglog", "loglog"), link)
}

fits <- list(
  "pain" = mixed(pain ~ treatment + visit + (1 | patient), data = pain, nodes = 25),
  "wine" = mixed(rating ~ temp + contact + (1 | judge), data = wine, nodes = 25),
  "inhaler" = mixed(rating ~ treat + period + carry + (1 | subject), data = inhaler, nodes = 25),
  "nominal" = older(clmm2(y ~ time, nominal = ~arm, random = patient, data = trial, nAGQ = 25, Hess = TRUE,
                          control = tight)),
  "scale" = older(clmm2(y ~ arm + time, scale = ~task, random = patient, data = trial, nAGQ = 25, Hess = TRUE,
                        control = tight)),
  "slopes" = by_quadrature(mixed(y ~ arm + time + (1 + time | patient), data = trial)),
  "nested" = mixed(y ~ arm + time + (1 | patient) + (1 | site), data = trial),
  "crossed" = mixed(y ~ arm + time + (1 | patient) + (1 | rater), data = trial),
  "three effects" = mixed(y ~ arm + time + task + (1 + time + task | patient), data = trial)
)
for (link in c("logit", "probit", "cloglog", "loglog")) {
  asked <- if (link %in% c("logit", "probit")) link else clmm_name(link)
  fits[[paste("respiratory", link)]] <-
    mixed(status ~ treatment + visit + (1 | patient), data = respiratory, link = asked, nodes = 50)
  fits[[paste("no groups", link)]] <- fixed(rating ~ temp * contact, data = wine, link = link)
}

file <- file("tests/r/fits.csv", "w")
writeLines(sprintf("# Written by fits.R with %s and ordinal %s.", R.version.string, packageVersion("ordinal")), file)
write.csv(do.call(rbind, Map(cbind, case = names(fits), fits)), file, row.names = FALSE, na = "")
close(file)

# Writes tests/data/formulas-in-r.csv: R's columns for some terms, on new rows, after fitting them to simulated data.
# Run it from the project's root. The data are made without random numbers, so the tests can make them too.
row <- 1:2000
data <- data.frame(x = round(-log((row * 0.6180339887) %% 1)), z = 2 + 7 * (row * 0.4142135624) %% 1)
data$age <- round(-12 * log((row * 0.7320508076) %% 1))
data$sev <- ordered(c("none", "mild", "moderate", "severe")[row %% 4 + 1], c("none", "mild", "moderate", "severe"))
data$site <- factor(c("a", "b", "c")[row %% 3 + 1])
data$smoker <- row %% 5 < 2
new <- data[c(1:7, 13), ]
beyond <- transform(new, x = x * 4 - 2, z = z * 2 - 6, age = age * 9 - 20)

inside <- c(
  "bs(age, df=5)", "bs(z, knots=c(4, 6), degree=2)", "bs(z, 4, Boundary.knots=c(0, 10))", "bs(z)",
  "log(z, 2)", "log(age + 1, z)", "log(z, base=10)", "I(-z^2)", "I(2^-x * z)", "round(z, 1)", "pmin(z, 5)",
  "I(smoker + (z > 3) + (x > 0))", "I(sev >= 'moderate')", "I('mild' < sev)", "I(site == 'b' & z > 4 | x == 0)",
  "I(!smoker & z > 3)", "I(!x == 0)", "I(site %in% c('a', 'c'))", "I(smoker == TRUE)", "ifelse(smoker, z, -x)",
  "I(x & z)", "C(site, contr.sum)", "C(site, contr.helmert)", "C(sev, contr.poly)", "factor(site, c('c', 'a', 'b'))",
  "site * z", "site/z", "(site + smoker + z)^2", "site + site:smoker", "poly(z, 2):site", "scale(poly(z, 2))",
  "I(x * ns(z, 2))"
)
anywhere <- c(
  "ns(age, df=3)", "ns(x, df=3)", "ns(x, df=1)", "ns(z, 5)", "ns(z, knots=c(4, 6))", "ns(z)",
  "ns(z, df=3, Boundary.knots=c(3, 8))", "poly(age, 4)", "poly(z, degree=2, raw=TRUE)", "scale(age)",
  "scale(z, center=FALSE)", "scale(z, 3, 2)", "scale(z, scale=FALSE)"
)
library(splines)
columns <- function(term, rows, where) {
  frame <- suppressWarnings(model.frame(as.formula(paste("~", term)), data))
  values <- if (where == "inside") model.matrix(terms(frame), frame)[rownames(rows), -1, drop = FALSE]
    else model.matrix(terms(frame), rows)[, -1, drop = FALSE]
  data.frame(term, where, values = paste(signif(t(values), 12), collapse = " "))
}
found <- c(lapply(c(inside, anywhere), columns, new, "inside"), lapply(setdiff(anywhere, "scale(z, 3, 2)"), columns, beyond, "beyond"))
write.csv(do.call(rbind, found), "tests/data/formulas-in-r.csv", row.names = FALSE)

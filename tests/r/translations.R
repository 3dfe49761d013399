# What R's packages compute under the settings in docs/translating.md.
# From the repository's root: Rscript tests/r/translations.R
suppressMessages({
  library(rpart); library(ipred); library(randomForest); library(ranger); library(gbm)
  library(jsonlite)
})
set.seed(1)
n <- 200
X <- data.frame(round(matrix(rnorm(4 * n), n), 3))
signal <- X$X1 + X$X2 * X$X3
y <- round(signal + rnorm(n) / 2, 3)
label <- as.integer(signal + rlogis(n) > 0.8)
shift <- round(runif(n), 2)
numbers <- cbind(X, y)
classes <- cbind(X, y = factor(label))

mean_leaves <- function(forest) mean(sapply(forest$forest$child.nodeIDs, function(t) sum(t[[1]] == 0)))
one_forest_tree <- function(...) {
  predict(randomForest(X, y, ntree = 1, mtry = 4, replace = FALSE, sampsize = n, ...), X)
}
one_ranger_tree <- function(...) {
  fit <- ranger(y ~ ., numbers, num.trees = 1, mtry = 4, replace = FALSE, sample.fraction = 1, ...)
  predict(fit, X)$predictions
}
boosted <- function(formula, data, distribution, ...) {
  fit <- gbm(formula, distribution, data, n.trees = 20, shrinkage = 0.2, interaction.depth = 3,
             n.minobsinnode = 8, bag.fraction = 1, ...)
  suppressWarnings(predict(fit, data, n.trees = 20))
}
ranger_importance <- function(kind) {
  ranger(y ~ ., numbers, num.trees = 3000, mtry = 1, importance = kind)$variable.importance
}

credit <- read.csv("../shared/data/credit_default.csv")[-1]
credit <- credit[seq_len(nrow(credit)) %% 5 != 0, ]
as_factors <- credit
for (name in c("SEX", "EDUCATION", "MARRIAGE")) as_factors[[name]] <- factor(credit[[name]])
gini <- function(table, ...) {
  as.list(randomForest(table[-24], factor(table[[24]]), ...)$importance[2:4, 1])
}
twins <- data.frame(number = label, factor = factor(label))

write_json(list(
  versions = lapply(sapply(c("rpart", "ipred", "randomForest", "ranger", "gbm"), packageVersion,
                           simplify = FALSE), as.character),
  X = X, y = y, label = label, shift = shift,
  predictions = lapply(list(
    rpart = predict(rpart(y ~ ., numbers)),
    rpart_minsplit = predict(rpart(y ~ ., numbers, minsplit = 40)),
    rpart_minbucket = predict(rpart(y ~ ., numbers, minbucket = 12)),
    rpart_maxdepth = predict(rpart(y ~ ., numbers, maxdepth = 2)),
    forest = one_forest_tree(),
    forest_nodesize = one_forest_tree(nodesize = 20),
    forest_maxnodes = one_forest_tree(maxnodes = 4),
    ranger = one_ranger_tree(),
    ranger_min_node_size = one_ranger_tree(min.node.size = 20),
    ranger_max_depth = one_ranger_tree(max.depth = 3),
    gbm_gaussian = boosted(y ~ ., numbers, "gaussian"),
    gbm_offset = boosted(y ~ X1 + X2 + X3 + X4 + offset(shift), cbind(numbers, shift), "gaussian") + shift
  ), unname),
  mean_leaves = list(
    ipred_numbers = mean(sapply(bagging(y ~ ., numbers, nbagg = 300)$mtrees,
                                function(t) sum(t$btree$frame$var == "<leaf>"))),
    ipred_classes = mean(sapply(bagging(y ~ ., classes, nbagg = 300)$mtrees,
                                function(t) sum(t$btree$frame$var == "<leaf>"))),
    forest_numbers = mean(treesize(randomForest(X, y))),
    forest_classes = mean(treesize(randomForest(X, factor(label)))),
    forest_classes_nodesize = mean(treesize(randomForest(X, factor(label), nodesize = 20))),
    forest_subsample = mean(treesize(randomForest(X, y, replace = FALSE))),
    ranger_numbers = mean_leaves(ranger(y ~ ., numbers)),
    ranger_classes = mean_leaves(ranger(y ~ ., classes)),
    ranger_probability = mean_leaves(ranger(y ~ ., classes, probability = TRUE)),
    ranger_subsample = mean_leaves(ranger(y ~ ., numbers, replace = FALSE)),
    ranger_extratrees = mean_leaves(ranger(y ~ ., numbers, splitrule = "extratrees"))
  ),
  share_flagged = list(
    forest_cutoff = mean(randomForest(X, factor(label), cutoff = c(0.7, 0.3), ntree = 2000)$predicted == 1),
    forest_strata = mean(randomForest(X, factor(label), sampsize = c(20, 50), ntree = 2000)$predicted == 1),
    forest_classwt = mean(randomForest(X, factor(label), classwt = c(0.5, 0.5), maxnodes = 2,
                                       ntree = 2000)$predicted == 1)
  ),
  importance = lapply(list(
    forest_impurity = (forest <- randomForest(X, y, ntree = 3000, importance = TRUE))$importance[, 2],
    forest_permutation = forest$importance[, 1],
    ranger_impurity = ranger_importance("impurity"),
    ranger_permutation = ranger_importance("permutation")
  ), unname),
  root_is_factor = mean(randomForest(twins, factor(y > 0), mtry = 2, ntree = 2000)$forest$bestvar[1, ] == 2),
  credit_gini = list(as_numbers = gini(credit),
                     large_nodes = gini(as_factors, nodesize = 63, replace = FALSE))
), "tests/fixtures/r-translations.json", auto_unbox = TRUE, digits = 8, dataframe = "columns")

"""What to write here, for the names that users bring from R, statsmodels, scikit-learn and pandas."""

from collections.abc import Mapping

from lminfer.errors import quoted
from lminfer.text.message import message

_MODEL = {
    "model.coef": "params coef_ coefs beta fixef fe_params",
    'model.coef["Intercept"]': "intercept intercept_",
    "model.se": "bse std_errors stderr std_err",
    'model.coefficients()["statistic"]': "tvalues tstat tstats",
    'model.coefficients()["p_value"]': "pvalues pvalue p_values",
    "model.coefficients(), whose lower and upper are the limits": "conf_int confint",
    "model.coefficients()": "tidy coeftable coeftest",
    "model.r_squared": "rsquared r2 rsq score",
    'model.stats()["adj_r_squared"]': "rsquared_adj adj_r_squared",
    'model.stats()["statistic"]': "fvalue fstatistic",
    'model.stats()["p_value"]': "f_pvalue",
    'model.stats()["log_lik"]': "llf logLik loglik",
    'model.stats()["aic"]': "aic AIC",
    'model.stats()["bic"]': "bic BIC",
    "model.stats()": "glance",
    "model.residuals()": "resid",
    "model.fitted()": "fittedvalues fitted_values",
    "print(model)": "summary summary2",
    "model.n": "nobs",
    "model.df_resid": "df_residual",
    "model.sigma ** 2": "scale mse_resid",
    'model.anova()["sum_sq"]': "ssr ess rss deviance centered_tss",
    "model.names": "exog_names feature_names_in_",
    'model.matrix("X")': "exog model_matrix",
    "model.vcov()": "cov_params",
    'model.estimate("x = 0")': "t_test glht lincom deltaMethod nlcom",
    'model.test("x = 0", "z = 0")': "f_test wald_test linearHypothesis wald waldtest",
    "model.anova(type=2)": "wald_test_terms drop1 Anova anova_lm",
    "lm.compare(small, large)": "compare compare_f_test compare_lr_test lrtest",
    'model.predict(new, interval="prediction")': "get_prediction",
    'model.means("g")': "emmeans lsmeans emmip LSmeans avg_predictions",
    'model.contrasts("g")': "t_test_pairwise pairs contrast TukeyHSD pairwise_tukeyhsd avg_comparisons",
    'model.means("g", letters=True)': "cld",
    'model.slopes("x")': "emtrends lstrends margins avg_slopes get_margeff",
    "model.variance_components()": "VarCorr cov_re vcomp icc",
    "model.vif()": "variance_inflation_factor",
    "model.check()": "check_model bptest het_breuschpagan dwtest durbin_watson ncvTest",
    "model.anova(effect_size=True)": "eta_squared omega_squared",
    'model.region("x", "z")': "confidenceEllipse",
    'model.plot.adjusted("x")': "avPlot avPlots",
    "model.plot.qq()": "qqnorm qqplot qqPlot",
    "model.influence()": "get_influence outlier_test hatvalues cooks_distance rstandard rstudent augment",
    "model.effects()": "ranef random_effects",
    'lm.fit(formula, data, cov="robust")': "get_robustcov_results HC0_se HC1_se HC2_se HC3_se vcovHC",
    'lm.fit(formula, data, cluster="g")': "vcovCL vcovCR",
    'lm.fit(formula, data, time="t")': "NeweyWest vcovHAC",
    'model.coefficients(reference="bootstrap")': "boottest wildboottest",
    "model itself, which lm.fit has already fitted": "fit",
}
# A model's own methods and attributes, which in R are functions of it.
_METHODS = """adjusted anova band boxcox calibrate check coefficients contrasts draw effects estimate fitted
independent_residuals influence lack_of_fit matrix means power predict predict_batches press region residuals
retention sample_size save simulate slopes stats test update variance_components vcov vif"""
_ATTRIBUTES = "coef df_resid formula n names notes plot predictors r_squared rank se sigma"
_PACKAGE = {
    'lm.fit("y ~ x", data)': "lm ols OLS aov regress LinearRegression add_constant",
    'lm.fit("y ~ x", data, weights="w")': "wls WLS",
    'lm.fit("y ~ x", data, cov="robust")': "lm_robust",
    'lm.fit("y ~ x | firm", data)': "feols felm plm reghdfe PanelOLS",
    'lm.fit("y ~ x + (1 | group)", data)': "lmer lme mixedlm MixedLM",
    'lm.fit_each("y ~ x", data, by="group")': "lmList",
    "model.anova(type=2), or lm.compare(small, large)": "anova anova_lm Anova",
    "lm.side_by_side(small, large)": "etable esttab stargazer modelsummary summary_col",
    "lm.read(path)": "read_csv read_excel read_parquet read_stata readRDS",
    'lm.quantile("t", 0.975, df=28)': "qt qf qnorm qchisq pt pf pnorm pchisq",
    "another package, since lminfer fits by least squares and REML only": "glm GLM glmer feglm fepois logit "
    "Logit gls GLS rlm RLM quantreg nls ivreg IV2SLS Lasso Ridge",
}
_TABLE = {
    'table.row("x"), or table.to_pandas()': "loc iloc at",
    "table.to_pandas() or table.to_polars()": "head tail round sort_values filter select values",
    "table.to_pandas()": "to_frame summary_frame",
    "table.to_xlsx(path)": "to_excel write_excel",
    "table.to_csv(path)": "write_csv",
    "table.rows()": "to_dict to_dicts iterrows",
    "table.to_latex()": "as_latex",
}


def _by_name(ways: Mapping[str, str]) -> dict[str, str]:
    return {name: ours for ours, names in ways.items() for name in names.split()}


_FOREIGN = _by_name(_MODEL)
_NATIVE = {name: f"model.{name}(...)" for name in _METHODS.split()}
_NATIVE |= {name: f"model.{name}" for name in _ATTRIBUTES.split()}
OUR_WAY = {
    "A model": _FOREIGN,
    "A set of models": {
        name: f"{ours}, with model = models[key], or a table of them all such as models.coefficients()"
        for name, ours in (_FOREIGN | _NATIVE).items()
    },
    "lminfer": _FOREIGN | _NATIVE | _by_name(_PACKAGE),
    "A table": _by_name(_TABLE),
}


@message
def called_otherwise(owner: str, name: str, ours: str) -> str:
    return f"{owner} has no attribute {quoted(name)}. Use {ours}."

// Lets getenv see the variables that node was started with. The quotes keep the name from a minifier.
Module["preRun"] = [() => Object.assign(ENV, process.env)];
